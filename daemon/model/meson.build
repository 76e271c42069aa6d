daemon_sources += files('config.c', 'count.c', 'record.c', 'result.c', 'series.c')
