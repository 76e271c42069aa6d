daemon_sources += files(
  'attach.c',
  'counters.c',
  'exec_watch.c',
  'group.c',
  'group_set.c',
  'group_set_read.c',
  'read_timer.c',
  'snapshot.c',
  'timed.c',
  'tool_events.c',
)
