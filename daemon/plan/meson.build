daemon_sources += files('arrange.c', 'group_attrs.c', 'pack.c', 'plan.c', 'sampled.c')
