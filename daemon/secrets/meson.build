secrets = declare_dependency(
  link_with: static_library(
    'secrets',
    'credentials.cpp',
    'files.cpp',
    'keys.cpp',
    'positions.cpp',
    'scrubber.cpp',
    'tables.cpp',
    'tokens.cpp',
    'words.cpp',
    dependencies: runtime,
  ),
  dependencies: runtime,
)
