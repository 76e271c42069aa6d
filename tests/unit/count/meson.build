foreach name : ['counters', 'timed']
  unit_tests += {'count-' + name: {'sources': files(name + '.c'), 'dependencies': fake_kernel}}
endforeach
