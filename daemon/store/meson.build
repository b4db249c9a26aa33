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
    cpp_args: optimised_for_size,
    dependencies: [json, lifecycle],
  ),
  dependencies: [lifecycle],
)
