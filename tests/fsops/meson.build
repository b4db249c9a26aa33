test(
  'fsops',
  files('../rigs/box.sh')[0],
  args: executable('fsops-test', 'fsops_test.cpp', dependencies: [test_support, fsops, zlib], kwargs: test_program),
  suite: 'unit',
  timeout: 300,
)
