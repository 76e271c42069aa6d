daemon_sources += files('socket_file.c', 'supervisor.c')
