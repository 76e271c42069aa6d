foreach name : ['methods', 'pool', 'result_json']
  unit_tests += {'rpc-' + name: {'sources': files(name + '.c')}}
endforeach
