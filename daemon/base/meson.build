daemon_sources += files('log.c', 'worker.c')
