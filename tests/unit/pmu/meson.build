fake_kernel = declare_dependency(
  link_with: static_library(
    'fake-kernel',
    files('fake_kernel.c', 'fake_machines.c'),
    dependencies: daemon,
  ),
  dependencies: daemon,
)

foreach name : [
  'catalog',
  'event',
  'event_failure',
  'machine',
  'terms',
  'vendor',
]
  unit_tests += {name: {'sources': files(name + '.c'), 'dependencies': fake_kernel}}
endforeach
unit_tests += {'ring': {'sources': files('ring.c')}}
