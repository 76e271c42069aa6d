daemon_sources += files(
  'definitions.c',
  'expand.c',
  'formula.c',
  'library.c',
  'placement.c',
  'resolved.c',
  'value.c',
)
daemon_dependencies += json_c

# library.c lists these too.
foreach name : ['core', 'memory', 'system']
  daemon_sources += embed.process(
    meson.project_source_root() / 'schemas/metrics' / name + '.json',
    extra_args: 'metrics_' + name,
  )
endforeach
