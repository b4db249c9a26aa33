shared_configs = meson.project_source_root() / '../shared/configs'

test(
  'rendering',
  executable(
    'rendering-test',
    'change_test.cpp',
    'document_test.cpp',
    'ignition_test.cpp',
    'merge_test.cpp',
    'remote_test.cpp',
    cpp_args: import('fs').is_dir(shared_configs) ? ['-DSHARED_CONFIGS="@0@"'.format(shared_configs)] : [],
    dependencies: [test_support, fragments, json, zlib],
    kwargs: test_program,
  ),
  suite: 'unit',
  timeout: 300,
)
