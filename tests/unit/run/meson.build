unit_tests += {
  'run-accumulator': {'sources': files('accumulator.c')},
  'run-life-cycle': {'sources': files('life_cycle.c'), 'dependencies': fake_kernel},
}
