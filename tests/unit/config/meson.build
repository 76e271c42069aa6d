foreach name : ['json', 'settings']
  unit_tests += {'config-' + name: {'sources': files(name + '.c')}}
endforeach
