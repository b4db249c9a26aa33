drift = declare_dependency(
  link_with: static_library(
    'drift',
    'attribution.cpp',
    'debounce.cpp',
    'doorbell.cpp',
    'monitor.cpp',
    'path_watch.cpp',
    'process_identity.cpp',
    'watch.cpp',
    'watched_paths.cpp',
    'writer_watch.cpp',
    cpp_args: optimised_for_size,
    dependencies: [host, metrics],
  ),
  dependencies: [host, metrics],
)
