unit_tests += {'session-arbiter': {'sources': files('arbiter.c')}}

foreach name : ['flight', 'hang_up', 'machines', 'pmu_rules']
  unit_tests += {
    'session-' + name.replace('_', '-'): {
      'sources': files(name + '.c', 'simulation.c'),
      'dependencies': fake_kernel,
    },
  }
endforeach
