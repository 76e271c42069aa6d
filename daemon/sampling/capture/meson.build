daemon_sources += files('capture.c', 'cpu_clocks.c', 'followers.c', 'recorder.c', 'stacks.c')
