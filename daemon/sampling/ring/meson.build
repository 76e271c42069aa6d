daemon_sources += files('record.c', 'ring.c', 'rings.c', 'rings_read.c')
