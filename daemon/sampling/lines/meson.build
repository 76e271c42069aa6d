daemon_sources += files('line_finder.c')

libdeflate = dependency('libdeflate')

# Tests and pmuctl's commands on code link all but its main().
lines_child = declare_dependency(
  link_with: static_library(
    'lines-child',
    files('child/debug_info.c'),
    dependencies: [symbols_child, libdeflate, zstd],
  ),
  dependencies: [symbols_child, libdeflate, zstd],
)
executable(
  'pmud-lines',
  'child/main.c',
  dependencies: lines_child,
  install: true,
  install_dir: symbols_directory,
)
