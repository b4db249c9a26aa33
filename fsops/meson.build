fsops_library = static_library(
  'fsops',
  'error.cpp',
  'fd.cpp',
  'path.cpp',
  include_directories: top,
  dependencies: [crypto, json, selinux],
)
fsops = declare_dependency(link_with: fsops_library, include_directories: top)
