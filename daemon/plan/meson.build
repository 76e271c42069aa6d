daemon_sources += files(
  'arrange.c',
  'demand.c',
  'group_attrs.c',
  'pack.c',
  'plan.c',
  'profile.c',
  'sampled.c',
  'turns.c',
  'unwinding.c',
  'waiting.c',
)
