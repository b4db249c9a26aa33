tasks = declare_dependency(
  link_with: static_library(
    'tasks',
    'certificate_files.cpp',
    'certificates.cpp',
    'pem.cpp',
    'pin_keeper.cpp',
    'pinned_sets.cpp',
    'release_keeper.cpp',
    'server_ca.cpp',
    'tasks.cpp',
    cpp_args: optimised_for_size,
    dependencies: [crypto, openshift],
  ),
  dependencies: [openshift],
)
