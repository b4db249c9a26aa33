cluster = declare_dependency(
  link_with: static_library(
    'cluster',
    'api.cpp',
    'certificates.cpp',
    'events.cpp',
    'kubelet_probe.cpp',
    'metrics.cpp',
    'metrics_server.cpp',
    'node_status.cpp',
    'node_view.cpp',
    'pem.cpp',
    'server_ca.cpp',
    dependencies: [crypto, kube, state],
  ),
  dependencies: [kube, state],
)
