daemon_sources += files('unwind_client.c', 'unwinder.c')

# Tests link all but its main().
unwind_child = declare_dependency(
  link_with: static_library(
    'unwind-child',
    files(
      '../../base/table.c',
      'child/expression.c',
      'child/machine.c',
      'child/rules.c',
      'child/tables.c',
      'child/walk.c',
    ),
    dependencies: [symbols_child, zstd.partial_dependency(compile_args: true)],
  ),
  dependencies: [symbols_child, zstd.partial_dependency(compile_args: true)],
)
executable(
  'pmud-unwind',
  'child/main.c',
  dependencies: unwind_child,
  install: true,
  install_dir: symbols_directory,
)
