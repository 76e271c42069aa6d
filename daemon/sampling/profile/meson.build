daemon_sources += files('focus.c', 'gather.c', 'keys.c', 'lacking.c', 'listing.c', 'missing.c', 'profile.c', 'sums.c', 'verdict.c')
