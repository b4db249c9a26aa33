local = declare_dependency(
  link_with: static_library(
    'local',
    'folders.cpp',
    'input.cpp',
    'request.cpp',
    override_options: optimised_for_size,
    dependencies: [engine, kube, lint],
  ),
  dependencies: [engine, kube, lint],
)
