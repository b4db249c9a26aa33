rendering_test = executable(
  'rendering-test',
  'change_test.cpp',
  'document_test.cpp',
  'ignition_test.cpp',
  'merge_test.cpp',
  'remote_test.cpp',
  cpp_args: unoptimised + '-DSHARED_CONFIGS="@0@"'.format(meson.project_source_root() / '../shared/configs'),
  dependencies: [test_support, fragments, json, zlib],
  build_by_default: false,
)

test('rendering', rendering_test, args: '~[shared]', suite: 'unit', timeout: 300)
test('rendering-full-size', rendering_test, args: '[shared]', suite: 'unit')
