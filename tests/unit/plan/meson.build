foreach name : ['plan', 'sampled']
  unit_tests += {'plan-' + name: {'sources': files(name + '.c'), 'dependencies': fake_kernel}}
endforeach
