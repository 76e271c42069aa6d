daemon_sources += files(
  'accumulator.c',
  'recording.c',
)
