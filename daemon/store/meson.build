daemon_dependencies += [dependency('sqlite3', version: '>= 3.37'), zstd]
daemon_sources += files('store.c')

subdir('engine')
subdir('tables')
