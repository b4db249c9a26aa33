diff = declare_dependency(
  link_with: static_library(
    'diff',
    'config_difference.cpp',
    'difference.cpp',
    'unified_diff.cpp',
    cpp_args: optimised_for_size,
    dependencies: [crypto, node_secrets],
  ),
  dependencies: [node_secrets],
)
