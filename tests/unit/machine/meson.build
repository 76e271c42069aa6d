fake_kernel = declare_dependency(
  link_with: static_library(
    'fake-kernel',
    files(
      'fake_driver.c',
      'fake_kernel.c',
      'fake_machines.c',
      'fake_report.c',
      'fake_rings.c',
      'fake_schedule.c',
    ),
    dependencies: daemon,
  ),
  dependencies: daemon,
)

unit_tests += {'machine': {'sources': files('machine.c'), 'dependencies': fake_kernel}}
