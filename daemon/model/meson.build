daemon_sources += files('aggregation.c', 'cgroup_rows.c',
  'config.c', 'count.c', 'field.c', 'record.c', 'result.c', 'series.c', 'trigger.c')
