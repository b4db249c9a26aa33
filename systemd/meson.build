systemd_library = static_library(
  'mcd_systemd',
  'bus.cpp',
  'catalog.cpp',
  'connection.cpp',
  'inspection.cpp',
  'install.cpp',
  'links.cpp',
  'manager.cpp',
  'notify.cpp',
  'specifiers.cpp',
  'unit_file.cpp',
  'unit_name.cpp',
  'verification.cpp',
  'view.cpp',
  dependencies: [fsops, libsystemd],
)
systemd = declare_dependency(link_with: systemd_library, include_directories: top, dependencies: [fsops, libsystemd])
