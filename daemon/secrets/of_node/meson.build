node_secrets = declare_dependency(
  link_with: static_library(
    'node_secrets',
    'node_secrets.cpp',
    'secret_files.cpp',
    cpp_args: optimised_for_size,
    dependencies: [openshift],
  ),
  dependencies: [openshift],
)
