daemon_sources += files('capture.c', 'census.c', 'cgroup_paths.c', 'cpu_clocks.c', 'followers.c',
                        'recorder.c', 'stacks.c', 'wait_gate.c', 'waits.c')
