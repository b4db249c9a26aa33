fragments = declare_dependency(
  link_with: static_library(
    'fragments',
    'audiences.cpp',
    'generators.cpp',
    'inputs.cpp',
    'kinds.cpp',
    'kustomization.cpp',
    'masks.cpp',
    'placeholders.cpp',
    'pool_checks.cpp',
    'selection.cpp',
    'sources.cpp',
    'statements.cpp',
    'yaml_writer.cpp',
    dependencies: [json, rendering, yaml],
  ),
  dependencies: rendering,
)
