metrics = declare_dependency(
  link_with: static_library(
    'metrics',
    'kubelet_probe.cpp',
    'metrics.cpp',
    'server.cpp',
    cpp_args: optimised_for_size,
    dependencies: [kube],
  ),
  dependencies: [kube],
)
