systemd = declare_dependency(include_directories: top, dependencies: fsops)
