hypershift = declare_dependency(
  link_with: static_library(
    'hypershift',
    'configs.cpp',
    'hosted_cluster.cpp',
    'protocol.cpp',
    cpp_args: optimised_for_size,
    dependencies: [openshift],
  ),
  dependencies: [openshift],
)
