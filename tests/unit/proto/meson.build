foreach name : ['basics', 'framer', 'json_writer']
  unit_tests += {name: {'sources': files(name + '.c'), 'dependencies': [proto, libm]}}
endforeach
