# Beneath the prefix and not where systemd's pkg-config file says, so that an install touches nothing outside it.
unit_directory = 'lib/systemd/system'

foreach unit : ['mcd-agent', 'mcd-agent-firstboot', 'mcd-agent-recover', 'mcd-agent-validate']
  configure_file(
    input: 'units' / unit + '.service.in',
    output: unit + '.service',
    configuration: {'bindir': get_option('prefix') / get_option('bindir')},
    install_dir: unit_directory,
  )
endforeach

# Recovery needs no enabling, so no preset or config can leave it off.
install_symlink(
  'mcd-agent-recover.service',
  pointing_to: '../mcd-agent-recover.service',
  install_dir: unit_directory / 'sysinit.target.wants',
)
foreach unit : ['crio', 'kubelet']
  install_data('units/10-mcd-agent-recover.conf', install_dir: unit_directory / unit + '.service.d')
endforeach

install_data('units/tmpfiles.conf', rename: 'mcd-agent.conf', install_dir: 'lib/tmpfiles.d')
install_data('completion.bash', rename: 'mcd-agent', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('disruption-policy.yaml', install_dir: get_option('datadir') / 'mcd-agent')
install_data('set-token', install_dir: get_option('libexecdir') / 'mcd-agent', install_mode: 'rwxr-xr-x')
# It makes `oc mcd pool` work.
install_symlink('kubectl-mcd', pointing_to: 'mcd-agent', install_dir: get_option('bindir'))
install_man('mcd-agent.8')
install_symlink('kubectl-mcd.8', pointing_to: 'mcd-agent.8', install_dir: get_option('mandir') / 'man8')
