tasks = declare_dependency(
  link_with: static_library(
    'tasks',
    'certificate_files.cpp',
    'certificate_keeper.cpp',
    'certificates.cpp',
    'pem.cpp',
    'pin_keeper.cpp',
    'pinned_sets.cpp',
    'release_keeper.cpp',
    'server_ca.cpp',
    'side_tasks.cpp',
    'storage_reporter.cpp',
    override_options: optimised_for_size,
    dependencies: [crypto, openshift],
  ),
  dependencies: [openshift],
)
