# Each directory adds {'name': {'sources': files(...), 'dependencies': [...]}}. The dependencies
# default to the daemon.
unit_tests = {}
foreach part : [
  'proto',
  'base',
  'priv',
  'machine',
  'events',
  'plan',
  'metrics',
  'count',
  'sampling',
  'spikes',
  'store',
  'run',
  'session',
  'config',
  'rpc',
  'client',
]
  subdir(part)
endforeach

foreach name, unit : unit_tests
  test(
    name,
    executable(
      'test-' + name,
      unit['sources'],
      c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
      dependencies: [cmocka, unit.get('dependencies', daemon)],
    ),
    timeout: 120,
  )
endforeach
