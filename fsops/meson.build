fsops_library = static_library(
  'fsops',
  'durable.cpp',
  'error.cpp',
  'fd.cpp',
  'labels.cpp',
  'node.cpp',
  'path.cpp',
  'place.cpp',
  'root.cpp',
  include_directories: top,
  dependencies: [selinux, zlib],
)
fsops = declare_dependency(link_with: fsops_library, include_directories: top)
