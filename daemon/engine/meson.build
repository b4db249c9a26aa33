engine = declare_dependency(
  link_with: static_library(
    'engine',
    'auto_repair.cpp',
    'command.cpp',
    'daemon.cpp',
    'daemon_cluster.cpp',
    'daemon_disk.cpp',
    'engine.cpp',
    'going_back.cpp',
    'planning.cpp',
    'reporter.cpp',
    'timers.cpp',
    'updater.cpp',
    cpp_args: optimised_for_size,
    dependencies: [drift, health],
  ),
  dependencies: [drift, health],
)
