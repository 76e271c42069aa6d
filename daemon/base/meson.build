daemon_sources += files('log.c', 'message.c', 'timer.c', 'worker.c')
