daemon_sources += files('set.c', 'trigger.c', 'triggers.c')
