local = declare_dependency(
  link_with: static_library(
    'local',
    'builds.cpp',
    'clusters.cpp',
    'deliveries.cpp',
    'folders.cpp',
    'input.cpp',
    'repository.cpp',
    'request.cpp',
    'revision.cpp',
    'template_values.cpp',
    'tools.cpp',
    'unit_checks.cpp',
    cpp_args: optimised_for_size,
    dependencies: [engine, kube, lint],
  ),
  dependencies: [engine, kube, lint],
)
