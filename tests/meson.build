catch2 = dependency('catch2', version: '< 3', required: false, disabler: true, include_type: 'system')

test_support = declare_dependency(
  link_with: static_library('test_support', 'support/catch_main.cpp', dependencies: catch2, build_by_default: false,
                            override_options: ['optimization=0']),
  include_directories: top,
  dependencies: catch2,
)

# Test code compiles without optimisation: it is most of the build time otherwise.
test_program = {'build_by_default': false, 'override_options': ['optimization=0']}

subdir('fsops')
subdir('rendering')
subdir('systemd')
subdir('kube')
subdir('os')
subdir('daemon')
subdir('fuzz')
