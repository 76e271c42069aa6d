unit_tests += {
  'priv-cgroup': {'sources': files('cgroup.c')},
  'priv-helper': {'sources': files('actor.c', 'helper.c')},
  'priv-process': {'sources': files('actor.c', 'process.c')},
  'priv-target': {'sources': files('actor.c', 'target.c')},
}
