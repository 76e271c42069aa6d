daemon_sources += files('capture.c', 'cgroup_paths.c', 'cpu_clocks.c', 'followers.c', 'recorder.c',
                        'stacks.c', 'thread_list.c', 'wait_gate.c', 'waits.c')
