daemon_sources += files('cgroup.c', 'kernel.c')
