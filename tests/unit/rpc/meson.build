foreach name : ['config_json', 'methods', 'pool', 'result_json', 'settings']
  unit_tests += {name: {'sources': files(name + '.c')}}
endforeach
