store = declare_dependency(
  link_with: static_library(
    'store',
    'current.cpp',
    'history.cpp',
    'privacy.cpp',
    'records.cpp',
    'steps.cpp',
    'trail.cpp',
    'trail_entry.cpp',
    'unmanaged.cpp',
    dependencies: [json, lifecycle],
  ),
  dependencies: [lifecycle],
)
