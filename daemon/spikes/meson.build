daemon_sources += files('causes.c', 'rates.c')
