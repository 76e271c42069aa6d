daemon_sources += files('chunk.c', 'columns.c', 'dictionary.c', 'names.c', 'texts.c')
daemon_dependencies += zstd
