unit_tests += {'chunk': {'sources': files('chunk.c', 'simulated.c')}}

foreach part : ['faults', 'files', 'queries', 'retention', 'samples', 'series', 'sessions']
  unit_tests += {'store-' + part: {'sources': files(part + '.c', 'rig.c', 'simulated.c')}}
endforeach
