daemon_sources += files('cgroup.c', 'kernel.c', 'machine.c', 'processor.c', 'sysfs.c')
