daemon_sources += files('log.c', 'message.c', 'table.c', 'timer.c', 'worker.c')
