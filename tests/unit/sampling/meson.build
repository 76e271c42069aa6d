foreach name : ['chunk', 'kallsyms', 'profile', 'ring', 'spaces']
  unit_tests += {'sampling-' + name: {'sources': files(name + '.c')}}
endforeach
unit_tests += {'sampling-build-ids': {'sources': files('build_ids.c')}}
unit_tests += {'sampling-child': {'sources': files('child.c'), 'dependencies': symbols_child}}
unit_tests += {'sampling-rings': {'sources': files('rings.c'), 'dependencies': fake_kernel}}
