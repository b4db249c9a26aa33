test(
  'health',
  executable(
    'health-test',
    'judge_test.cpp',
    'settings_test.cpp',
    'units_test.cpp',
    dependencies: [test_support, health],
    kwargs: test_program,
  ),
  suite: 'unit',
)
