daemon_sources += files(
  'chunk.c',
  'columns.c',
  'dictionary.c',
  'listing.c',
  'names.c',
  'profile.c',
)
daemon_dependencies += zstd
