project(
  'mcd-agent',
  'cpp',
  version: '0.3.0',
  license: 'Apache-2.0',
  meson_version: '>= 0.63',
  default_options: [
    'cpp_std=c++20',
    'warning_level=3',
    'optimization=2',
    'debug=false',
    'b_pie=true',
    # Each library is one unit. That suits a build from nothing, since headers are most of the time.
    'unity=on',
    'unity_size=1000',
  ],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  '-Wshadow',
  '-Wconversion',
  '-Wno-sign-conversion',
  # Designated initialisers leave out members on purpose.
  '-Wno-missing-field-initializers',
  '-ffunction-sections',
  '-fdata-sections',
  language: 'cpp',
)
add_project_link_arguments('-Wl,--gc-sections', language: 'cpp')
if get_option('fuzz')
  add_project_arguments(
    '-fsanitize=fuzzer-no-link',
    '-fsanitize-coverage-allowlist=' + meson.project_source_root() / 'tests/fuzz/traced.txt',
    language: 'cpp',
  )
  add_project_link_arguments('-fsanitize=fuzzer-no-link', language: 'cpp')
endif

top = include_directories('.')
# For code that mostly waits, for a server, a program or the disk. A packager's level is among the flags, not an option.
is_optimised = get_option('optimization') == '2' or '-O2' in get_option('cpp_args')
optimised_for_size = is_optimised ? ['-Os'] : []

crypto = dependency('libcrypto')
curl = dependency('libcurl', version: '>= 7.76')
json = dependency('nlohmann_json', include_type: 'system')
libsystemd = dependency('libsystemd')
selinux = dependency('libselinux')
yaml = dependency('yaml-0.1')
zlib = declare_dependency(dependencies: dependency('zlib'), compile_args: '-DZLIB_CONST')

# CoreOS ships none of the rest as a shared library, so they are linked statically or only their headers are used.
boost_filesystem = dependency('boost', modules: ['filesystem'], static: true, include_type: 'system')
foreach header : ['CLI/CLI.hpp', 'fmt/format-inl.h', 'protozero/pbf_reader.hpp', 'spdlog/spdlog.h', 'toml++/toml.h']
  cpp.has_header(header, required: true)
endforeach
fmt = declare_dependency(
  link_with: static_library('fmt', 'packaging/libfmt.cpp'),
  compile_args: [
    # Not spdlog's own copy, which some distributions remove and which would clash with the system's.
    '-DSPDLOG_FMT_EXTERNAL',
    # The newest fmt/core.h declares fmt::format only on request.
    '-DFMT_DEPRECATED_HEAVY_CORE',
  ],
)

subdir('fsops')
subdir('rendering')
subdir('systemd')
subdir('daemon')

agent = executable('mcd-agent', 'daemon/cli/main.cpp', cpp_args: optimised_for_size, dependencies: cli, install: true)

subdir('packaging')
if get_option('tests')
  subdir('tests')
endif
