test(
  'engine',
  executable(
    'engine-test',
    'alerts_test.cpp',
    'attribution_test.cpp',
    'records_test.cpp',
    'timers_test.cpp',
    'trail_test.cpp',
    dependencies: [test_support, engine],
    kwargs: test_program,
  ),
  suite: 'unit',
)
