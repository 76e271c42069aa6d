daemon_sources += files('cgroup.c', 'core_pmu.c', 'kernel.c', 'machine.c', 'processor.c', 'sysfs.c', 'trial.c')

subdir('vendor')
