daemon_sources += files('log.c', 'message.c', 'worker.c')
