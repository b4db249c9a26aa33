test(
  'secrets',
  executable('secrets-test', 'credentials_test.cpp', 'files_test.cpp', 'keys_test.cpp',
             dependencies: [test_support, secrets], kwargs: test_program),
  suite: 'unit',
)
