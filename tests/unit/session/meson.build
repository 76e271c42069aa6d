foreach name : ['accumulator', 'arbiter']
  unit_tests += {'session-' + name: {'sources': files(name + '.c')}}
endforeach
