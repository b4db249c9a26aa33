host = declare_dependency(
  link_with: static_library(
    'host',
    'account_lock.cpp',
    'boot_units.cpp',
    'disk.cpp',
    'machine.cpp',
    'preflight.cpp',
    'rebooting.cpp',
    'services.cpp',
    cpp_args: optimised_for_size,
    dependencies: [store],
  ),
  dependencies: [store],
)
