executable('bench-tool', 'tool.cpp', dependencies: fsops, build_by_default: false)
executable('bench-empty', 'empty.cpp', dependencies: curl, build_by_default: false)
