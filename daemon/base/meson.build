daemon_sources += files(
  'beacon.c',
  'budget.c',
  'log.c',
  'message.c',
  'systemd.c',
  'table.c',
  'timer.c',
  'worker.c',
)
daemon_dependencies += [libsystemd.partial_dependency(compile_args: true), dependency('dl')]
