node = declare_dependency(
  link_with: static_library(
    'node',
    'chores.cpp',
    'host_state.cpp',
    'observer.cpp',
    'scheduler.cpp',
    cpp_args: [version_argument, optimised_for_size],
    dependencies: [engine, json],
  ),
  dependencies: [engine],
)
