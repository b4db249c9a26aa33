runtime = declare_dependency(
  link_with: static_library(
    'runtime',
    'job.cpp',
    'log.cpp',
    'loop.cpp',
    'milestones.cpp',
    'own_root.cpp',
    'process.cpp',
    'text.cpp',
    cpp_args: optimised_for_size,
    dependencies: [fsops, libsystemd, rendering],
  ),
  dependencies: [fsops, libsystemd, rendering],
)
