pool = declare_dependency(
  link_with: static_library(
    'pool',
    'advice.cpp',
    'facts.cpp',
    'groups.cpp',
    'node_standing.cpp',
    'pending.cpp',
    'reading.cpp',
    'upgrade.cpp',
    'verdict.cpp',
    cpp_args: optimised_for_size,
    dependencies: [diff, lint],
  ),
  dependencies: [diff, lint],
)
