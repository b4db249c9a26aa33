test(
  'plan',
  executable(
    'plan-test',
    'accounts_test.cpp',
    'appended_test.cpp',
    'boot_hazards_test.cpp',
    'planner_test.cpp',
    'reboots_test.cpp',
    'windows_test.cpp',
    dependencies: [test_support, store],
    kwargs: test_program,
  ),
  suite: 'unit',
)
