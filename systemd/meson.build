prefix = get_option('prefix')
systemd_unit_dir = prefix / get_option('systemd_unit_dir')
sysusers_dir = prefix / 'lib/sysusers.d'

# The sandbox hides /home, /root and /tmp, where a prefix may lie.
protect_home = 'ProtectHome=yes'
if prefix != '/' and not prefix.startswith('/usr')
  protect_home = 'ProtectHome=tmpfs\nBindReadOnlyPaths=@0@'.format(prefix)
endif

configure_file(
  input: 'pmud.service.in',
  output: 'pmud.service',
  configuration: {
    'pmud': prefix / get_option('bindir') / 'pmud',
    'protect_home': protect_home,
    'stored_descriptors': 4096,
  },
  install_dir: systemd_unit_dir,
)
configure_file(
  input: 'pmud-exporter.service.in',
  output: 'pmud-exporter.service',
  configuration: {
    'pmuctl': prefix / get_option('bindir') / 'pmuctl',
    'protect_home': protect_home,
  },
  install_dir: systemd_unit_dir,
)
install_data('pmud.socket', install_dir: systemd_unit_dir)
install_data('sysusers.conf', rename: 'pmud.conf', install_dir: sysusers_dir)
meson.add_install_script('activate', systemd_unit_dir, sysusers_dir / 'pmud.conf')
