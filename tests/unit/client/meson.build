# Through the shared library, as programs use it.
unit_tests += {
  'library-connection': {'sources': files('connection.c'), 'dependencies': [libpmud, proto]},
}

foreach name : ['counters', 'page']
  unit_tests += {'library-' + name: {'sources': files(name + '.c'), 'dependencies': libpmud_static}}
endforeach

foreach name : ['paired', 'render', 'times', 'welch']
  unit_tests += {'pmuctl-' + name: {'sources': files(name + '.c'), 'dependencies': pmuctl_parts}}
endforeach

unit_tests += {'pmuctl-json-index': {'sources': files('json_index.c'), 'dependencies': pmuctl_parts}}
