fsops_test = executable('fsops-test', 'aside_test.cpp', 'fsops_test.cpp', dependencies: [test_support, fsops, zlib],
                        kwargs: test_program)

test('fsops', fsops_test, suite: 'unit', timeout: 300)
test('fsops-root', files('../rigs/box.sh')[0], args: [fsops_test, '[root]'], suite: ['unit', 'root'], timeout: 300)
