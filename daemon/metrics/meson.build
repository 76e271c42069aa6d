daemon_sources += files(
  'bind.c',
  'condition.c',
  'definitions.c',
  'expand.c',
  'library.c',
  'listing.c',
  'placement.c',
  'resolved.c',
  'scope.c',
  'spelling.c',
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
