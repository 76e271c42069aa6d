daemon_sources += files(
  'chunk.c',
  'columns.c',
  'dictionary.c',
  'listing.c',
  'names.c',
  'profile.c',
  'table.c',
)
daemon_dependencies += zstd
