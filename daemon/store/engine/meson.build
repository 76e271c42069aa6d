daemon_sources += files(
  'backlog.c',
  'committer.c',
  'db.c',
  'file.c',
  'health.c',
  'space.c',
  'transaction.c',
  'writer.c',
)

# file.c lists these in order.
daemon_sources += embed.process(
  files('../../../schemas/migrations/001-sessions.sql'),
  extra_args: 'migration_sessions',
)
daemon_sources += embed.process(
  files('../../../schemas/migrations/002-samples.sql'),
  extra_args: 'migration_samples',
)
daemon_sources += embed.process(
  files('../../../schemas/migrations/003-earlier-stagings.sql'),
  extra_args: 'migration_earlier_stagings',
)
daemon_sources += embed.process(
  files('../../../schemas/migrations/004-additions.sql'),
  extra_args: 'migration_additions',
)
