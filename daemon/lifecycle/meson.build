lifecycle = declare_dependency(
  link_with: static_library(
    'lifecycle',
    'advice.cpp',
    'command_course.cpp',
    'daemon_course.cpp',
    'decision.cpp',
    'phases.cpp',
    'trial.cpp',
    cpp_args: optimised_for_size,
    dependencies: [plan],
  ),
  dependencies: [plan],
)
