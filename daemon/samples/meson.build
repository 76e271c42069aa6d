daemon_sources += files(
  'chunk.c',
  'columns.c',
  'dictionary.c',
  'heaps.c',
  'listing.c',
  'names.c',
  'profile.c',
)
daemon_dependencies += zstd
