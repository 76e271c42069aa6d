daemon_sources += files('capture.c', 'followers.c', 'recorder.c', 'stacks.c')
