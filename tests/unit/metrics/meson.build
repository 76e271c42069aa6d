unit_tests += {
  'metric-definitions': {'sources': files('definitions.c')},
  'metric-expand': {'sources': files('expand.c'), 'dependencies': fake_kernel},
  'metric-value': {'sources': files('value.c')},
}

# For tools/check_tables.py.
executable('plan-all', 'plan_all.c', dependencies: fake_kernel)
