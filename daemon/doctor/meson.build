doctor = declare_dependency(
  link_with: static_library(
    'doctor',
    'archive.cpp',
    'blind_spots.cpp',
    'certificate_checks.cpp',
    'config_checks.cpp',
    'disk_checks.cpp',
    'dropins.cpp',
    'logs.cpp',
    'node_log.cpp',
    'survey.cpp',
    cpp_args: optimised_for_size,
    dependencies: [crypto, diff, tasks, zlib],
  ),
  dependencies: [diff, tasks],
)
