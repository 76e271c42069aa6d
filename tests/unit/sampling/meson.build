foreach name : ['chunk', 'kallsyms', 'profile', 'ring', 'spaces']
  unit_tests += {'sampling-' + name: {'sources': files(name + '.c')}}
endforeach
unit_tests += {'sampling-build-ids': {'sources': files('build_ids.c')}}
unit_tests += {'sampling-child': {'sources': files('child.c'), 'dependencies': symbols_child}}
unit_tests += {'sampling-unwind': {'sources': files('unwind.c'), 'dependencies': unwind_child}}
unit_tests += {'sampling-rings': {'sources': files('rings.c'), 'dependencies': fake_kernel}}
unit_tests += {
  'sampling-recorder': {
    'sources': files('recorder.c'),
    'dependencies': declare_dependency(
      dependencies: fake_kernel,
      compile_args: '-DDAEMON_PATH="@0@"'.format(pmud.full_path()),
      link_args: ['-Wl,--wrap=malloc', '-Wl,--wrap=readlink'],
    ),
  },
}
unit_tests += {
  'sampling-waits': {
    'sources': files('waits.c'),
    'dependencies': declare_dependency(
      dependencies: daemon,
      link_args: '-Wl,--wrap=thread_list_read',
    ),
  },
}
unit_tests += {'sampling-jit': {'sources': files('jit.c'), 'dependencies': jit_child}}
