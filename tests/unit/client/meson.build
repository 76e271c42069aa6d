unit_tests += {
  'libpmud': {'sources': files('test_connection.c'), 'dependencies': [libpmud, proto]},
  'pmuctl-outline': {
    'sources': files('test_outline.c', '../../../client/pmuctl/export/outline.c'),
    'dependencies': pmuctl_parts,
  },
  'pmuctl-render': {'sources': files('test_render.c'), 'dependencies': pmuctl_parts},
  'pmuctl-welch': {'sources': files('test_welch.c'), 'dependencies': pmuctl_parts},
  'pmuctl-times': {'sources': files('test_times.c'), 'dependencies': pmuctl_parts},
}

foreach name : ['counters', 'page']
  unit_tests += {'library-' + name: {'sources': files(name + '.c'), 'dependencies': libpmud_static}}
endforeach
