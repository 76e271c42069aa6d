daemon_sources += files(
  'cgroup.c',
  'core_pmu.c',
  'kernel.c',
  'machine.c',
  'offline.c',
  'processor.c',
  'sysfs.c',
  'topology.c',
  'trial.c',
)

subdir('vendor')
