daemon_sources += files('heaps.c', 'listing.c', 'profile.c')
