images = declare_dependency(
  link_with: static_library(
    'images',
    'cri_client.cpp',
    'cri_messages.cpp',
    'free_space.cpp',
    'logins.cpp',
    'pin_file.cpp',
    'pull_queue.cpp',
    'puller.cpp',
    'release_registry.cpp',
    'releases.cpp',
    cpp_args: optimised_for_size,
    dependencies: [host, kube],
  ),
  dependencies: [host, kube],
)
