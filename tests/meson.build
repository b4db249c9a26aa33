catch2 = dependency('catch2', required: false, include_type: 'system')
if not catch2.found()
  error('The tests need Catch2, version 2 or 3. Install it, or configure with -Dtests=false.')
endif

test_support = declare_dependency(
  link_with: static_library('test_support', 'support/catch_main.cpp', dependencies: catch2, include_directories: top,
                            build_by_default: false, override_options: ['optimization=0']),
  include_directories: top,
  dependencies: catch2,
)

# A Catch2 program is a test of the suite 'unit'. `./dev test --quick` runs those that are not also in 'root'.
# Test code compiles without optimisation: it is most of the build time otherwise.
test_program = {'build_by_default': false, 'override_options': ['optimization=0']}

# The programs that pytest runs. A folder adds its own drivers and stand-ins.
pytest_programs = [agent, ostree_helper]

foreach folder : ['fsops', 'rendering', 'systemd', 'secrets', 'os', 'update', 'health', 'kube', 'node', 'images', 'openshift',
                  'faults', 'cluster', 'simulation', 'bench', 'fuzz']
  subdir(folder)
endforeach

# Each folder of pytest files is one test. tests/vm is left to ./dev test-vm.
python = find_program('/usr/bin/python3', 'python3', required: false)
if python.found()
  list_folders = '''
import pathlib, sys
print(*sorted({path.parent.name for path in pathlib.Path(sys.argv[1]).glob("*/test_*.py")}))'''
  foreach folder : run_command(python, '-c', list_folders, meson.current_source_dir(), check: true).stdout().split()
    if folder != 'vm'
      test(
        folder + '-programs',
        files('rigs/box.sh')[0],
        args: [python.full_path(), '-B', '-m', 'pytest', meson.current_source_dir() / folder],
        env: {'MCD_BUILD_DIR': meson.project_build_root()},
        depends: pytest_programs,
        suite: ['pytest', folder],
        # They are the long ones, so they start first, and the longest before the others.
        priority: folder == 'os' ? 2 : 1,
        timeout: folder == 'os' ? 2400 : 1500,
      )
    endif
  endforeach
endif
