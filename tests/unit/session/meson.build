foreach name : ['arbiter', 'tally']
  unit_tests += {name: {'sources': files(name + '.c')}}
endforeach
foreach name : ['counters', 'plan', 'sampled']
  unit_tests += {name: {'sources': files(name + '.c'), 'dependencies': fake_kernel}}
endforeach
