# Each directory adds to these two.
daemon_sources = []
daemon_dependencies = [proto, threads, libm, libresolv, libevent, libsystemd]

subdir('base')
subdir('model')
subdir('priv')
subdir('machine')
subdir('events')
subdir('plan')
subdir('metrics')
subdir('count')
subdir('sampling')
subdir('spikes')
subdir('store')
subdir('run')
subdir('session')
subdir('trigger')
subdir('config')
subdir('rpc')
subdir('service')

daemon_sources += files('explain.c', 'pmud.c', 'reader.c')

# All but main(), so that tests can link it.
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)

pmud = executable('pmud', 'main.c', dependencies: daemon, install: true)

configure_file(
  input: 'pmud-install-tables.sh',
  output: 'pmud-install-tables',
  configuration: {'tables': tables_directory},
  install_dir: get_option('bindir'),
)

# Not into /etc, where it would replace the administrator's own.
install_data('pmud.conf', install_dir: get_option('datadir') / 'doc/pmud/examples')
