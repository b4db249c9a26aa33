test(
  'lifecycle',
  executable(
    'lifecycle-test',
    'command_course_test.cpp',
    'daemon_course_test.cpp',
    'phases_test.cpp',
    dependencies: [test_support, lifecycle],
    kwargs: test_program,
  ),
  suite: 'unit',
)
