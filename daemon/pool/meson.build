pool = declare_dependency(
  link_with: static_library(
    'pool',
    'advice.cpp',
    'facts.cpp',
    'groups.cpp',
    'node_standing.cpp',
    'reading.cpp',
    'upgrade.cpp',
    'verdict.cpp',
    override_options: optimised_for_size,
    dependencies: [openshift],
  ),
  dependencies: [openshift],
)
