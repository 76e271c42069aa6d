daemon_sources += files('build_ids.c', 'record.c', 'ring.c', 'rings.c', 'rings_read.c', 'stack_place.c')
