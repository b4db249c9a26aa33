test(
  'update',
  executable(
    'update-test',
    'accounts_test.cpp',
    'appended_test.cpp',
    'life_cycle_test.cpp',
    'planner_test.cpp',
    'trail_test.cpp',
    dependencies: [test_support, update],
    kwargs: test_program,
  ),
  suite: 'unit',
)
