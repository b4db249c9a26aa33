rendering = declare_dependency(include_directories: top)
