unit_tests += {
  'kallsyms': {'sources': files('kallsyms.c')},
  'spaces': {'sources': files('spaces.c')},
  'symbols-child': {'sources': files('child.c'), 'dependencies': symbols_child},
}
