catch2 = dependency('catch2', required: false, include_type: 'system')
if not catch2.found()
  error('The tests need Catch2, version 2 or 3. Install it, or configure with -Dtests=false.')
endif

# Test code compiles without optimisation, whatever a package's flags say: it is most of the build time otherwise.
unoptimised = ['-O0', '-U_FORTIFY_SOURCE']

test_support = declare_dependency(
  link_with: static_library('test_support', 'support/catch_main.cpp', dependencies: catch2, include_directories: top,
                            build_by_default: false, cpp_args: unoptimised),
  include_directories: top,
  dependencies: catch2,
)

# A Catch2 program is a test of the suite 'unit'. `./dev test --quick` runs those that are not also in 'root'.
test_program = {'build_by_default': false, 'cpp_args': unoptimised}

# The programs that pytest runs. A folder adds its own drivers and stand-ins.
pytest_programs = [agent, ostree_helper]

foreach folder : ['fsops', 'rendering', 'systemd', 'secrets', 'os', 'plan', 'lifecycle', 'health', 'kube', 'engine',
                  'images', 'openshift', 'faults', 'cluster', 'simulation', 'bench', 'fuzz']
  subdir(folder)
endforeach

alias_target('pytest-programs', pytest_programs)

# Each folder of pytest files is one test, or one for each shard. ./dev has commands of their own for tests/real and vm.
shards = {'os': 3, 'cluster': 2, 'cli': 2}
# The longest start first.
priorities = {'os': 4, 'cluster': 3, 'faults': 2, 'pool': 2}
python = find_program('/usr/bin/python3', 'python3', required: false)
if python.found()
  list_folders = '''
import pathlib, sys
print(*sorted({path.parent.name for path in pathlib.Path(sys.argv[1]).glob("*/test_*.py")}))'''
  foreach folder : run_command(python, '-c', list_folders, meson.current_source_dir(), check: true).stdout().split()
    count = folder in ['real', 'vm'] ? 0 : shards.get(folder, 1)
    foreach shard : range(1, count + 1)
      test(
        folder + '-programs' + (count > 1 ? '-@0@'.format(shard) : ''),
        files('rigs/box.sh')[0],
        args: [python.full_path(), '-B', '-m', 'pytest', meson.current_source_dir() / folder,
               '--shard=@0@/@1@'.format(shard, count)],
        env: {'MCD_BUILD_DIR': meson.project_build_root()},
        depends: pytest_programs,
        suite: ['pytest', folder],
        priority: priorities.get(folder, 1),
        timeout: 1800,
      )
    endforeach
  endforeach
endif
