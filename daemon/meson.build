# Each directory adds to these two.
daemon_sources = []
daemon_dependencies = [proto, threads, libm, libevent, libsystemd]

subdir('base')
subdir('model')
subdir('priv')
subdir('pmu')
subdir('samples')
subdir('metrics')
subdir('store')
subdir('symbols')
subdir('recorder')
subdir('session')
subdir('rpc')

daemon_dependencies += dependency('inih')
daemon_sources += files(
  'check_config.c',
  'ini_file.c',
  'members.c',
  'pmud.c',
  'quantity.c',
  'session_section.c',
  'settings.c',
  'socket_file.c',
  'supervisor.c',
)

# All but main(), so that tests can link it.
daemon = declare_dependency(
  link_with: static_library('daemon', daemon_sources, dependencies: daemon_dependencies),
  dependencies: daemon_dependencies,
)

pmud = executable('pmud', 'main.c', dependencies: daemon, install: true)

# Not into /etc, where it would replace the administrator's own.
install_data('pmud.conf', install_dir: get_option('datadir') / 'doc/pmud/examples')
