pytest_programs += executable('os-driver', 'driver.cpp', dependencies: [json, os], kwargs: test_program)

test(
  'os',
  executable('os-test', 'arguments_test.cpp', 'images_test.cpp', 'originals_test.cpp', 'packages_test.cpp',
             'tool_versions_test.cpp',
             dependencies: [test_support, os], kwargs: test_program),
  suite: 'unit',
)
