helper_directory = get_option('libexecdir') / 'mcd-agent'

# libostree and GLib cost every start time and memory, so only this program links them.
ostree_helper = executable(
  'mcd-agent-ostree',
  'helper/defaults.cpp',
  'helper/deployments.cpp',
  'helper/enter.cpp',
  'helper/main.cpp',
  'helper/next_boot.cpp',
  'helper/repository.cpp',
  dependencies: [dependency('ostree-1', version: '>= 2020.7', include_type: 'system'), fsops, json, selinux],
  # It runs with a host's libraries. Newer GLib headers would slip in calls that EL9's lacks, and a missing symbol must
  # stop it before it starts.
  cpp_args: [
    '-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68',
    '-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68',
    optimised_for_size,
  ],
  link_args: '-Wl,-z,now',
  install: true,
  install_dir: helper_directory,
)

os = declare_dependency(
  link_with: static_library(
    'os',
    'arguments.cpp',
    'boot.cpp',
    'boot_image.cpp',
    'containers.cpp',
    'grub.cpp',
    'host_unit.cpp',
    'image.cpp',
    'late_writes.cpp',
    'libostree_backend.cpp',
    'next_boot.cpp',
    'next_units.cpp',
    'nic_names.cpp',
    'originals.cpp',
    'packages.cpp',
    'programs.cpp',
    'release.cpp',
    'retries.cpp',
    'revert_unit.cpp',
    'rpm_ostree_backend.cpp',
    'sysroot.cpp',
    'system.cpp',
    cpp_args: ['-DMCD_HELPER_DIRECTORY="@0@"'.format(get_option('prefix') / helper_directory), optimised_for_size],
    dependencies: [runtime, json, rendering, secrets, systemd],
  ),
  dependencies: [runtime, rendering, secrets, systemd],
)
