daemon_sources += files('gather.c', 'listing.c', 'profile.c', 'sums.c', 'verdict.c')
