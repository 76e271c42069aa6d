daemon_sources += files('gather.c', 'lacking.c', 'listing.c', 'missing.c', 'profile.c', 'sums.c', 'verdict.c')
