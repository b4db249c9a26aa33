fragments = declare_dependency(
  link_with: static_library(
    'fragments',
    'inputs.cpp',
    'kustomization.cpp',
    'selection.cpp',
    'sources.cpp',
    'yaml_writer.cpp',
    dependencies: [json, rendering, yaml],
  ),
  dependencies: rendering,
)
