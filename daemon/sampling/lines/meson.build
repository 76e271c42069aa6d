# Tests and pmuctl's commands on code link it.
lines_child = declare_dependency(
  link_with: static_library(
    'lines-child',
    files('child/debug_info.c'),
    dependencies: [symbols_child, zstd],
  ),
  dependencies: [symbols_child, zstd],
)
