daemon_sources += files('jits.c')

# Tests link all but its main().
jit_child = declare_dependency(
  link_with: static_library(
    'jit-child',
    files('child/jit_code.c'),
    dependencies: symbols_child,
  ),
  dependencies: symbols_child,
)
executable(
  'pmud-jit',
  'child/main.c',
  dependencies: jit_child,
  install: true,
  install_dir: symbols_directory,
)
