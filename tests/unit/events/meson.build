foreach name : ['catalog', 'event', 'failure', 'libpfm', 'tables', 'terms']
  unit_tests += {'events-' + name: {'sources': files(name + '.c'), 'dependencies': fake_kernel}}
endforeach
