daemon_dependencies += [dependency('sqlite3', version: '>= 3.37'), zstd]

daemon_sources += files(
  'backlog.c',
  'bookmarks.c',
  'chunk.c',
  'committer.c',
  'db.c',
  'file.c',
  'health.c',
  'intervals.c',
  'list.c',
  'load.c',
  'marks.c',
  'query.c',
  'reader.c',
  'result_blob.c',
  'results.c',
  'retention.c',
  'runs.c',
  'sample_pages.c',
  'samples.c',
  'series.c',
  'sessions.c',
  'space.c',
  'store.c',
  'transaction.c',
  'writer.c',
)

# file.c lists these in order.
daemon_sources += embed.process(
  files('../../schemas/migrations/001-sessions.sql'),
  extra_args: 'migration_sessions',
)
daemon_sources += embed.process(
  files('../../schemas/migrations/002-samples.sql'),
  extra_args: 'migration_samples',
)
daemon_sources += embed.process(
  files('../../schemas/migrations/003-earlier-stagings.sql'),
  extra_args: 'migration_earlier_stagings',
)
