health = declare_dependency(
  link_with: static_library(
    'health',
    'hooks.cpp',
    'judge.cpp',
    'probe.cpp',
    'programs.cpp',
    'units.cpp',
    cpp_args: optimised_for_size,
    dependencies: [host, json],
  ),
  dependencies: [host],
)
