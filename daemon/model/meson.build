daemon_sources += files('config.c', 'count.c', 'field.c', 'record.c', 'result.c', 'series.c')
