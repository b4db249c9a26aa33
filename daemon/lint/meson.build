lint = declare_dependency(
  link_with: static_library(
    'lint',
    'file_rules.cpp',
    'lint.cpp',
    'merged.cpp',
    'node_checks.cpp',
    'policy_advice.cpp',
    'upstream.cpp',
    'warnings.cpp',
    cpp_args: optimised_for_size,
    dependencies: [fragments, json, plan],
  ),
  dependencies: [fragments, plan],
)
