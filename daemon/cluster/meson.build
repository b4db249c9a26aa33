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
    dependencies: [crypto, kube],
  ),
  dependencies: [kube],
)

node_daemon = declare_dependency(
  link_with: static_library(
    'node_daemon',
    'auto_repair.cpp',
    'certificate_keeper.cpp',
    'configs.cpp',
    'drain.cpp',
    'drift_monitor.cpp',
    'host_chores.cpp',
    'node_daemon.cpp',
    'observer.cpp',
    'owed_reboot.cpp',
    'pacer.cpp',
    'path_watch.cpp',
    'reporter.cpp',
    dependencies: [cluster, json, state],
  ),
  dependencies: [cluster, state],
)
