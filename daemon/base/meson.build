daemon_sources += files('beacon.c', 'budget.c', 'log.c', 'message.c', 'table.c', 'timer.c', 'worker.c')
