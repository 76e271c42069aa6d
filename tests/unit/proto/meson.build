foreach name : ['basics', 'framer', 'json_writer']
  unit_tests += {name: {'sources': files('test_@0@.c'.format(name)), 'dependencies': [proto, libm]}}
endforeach
