bench_programs = {
  'floor': [proto],
  'history': [daemon],
  'round-trip': [proto],
  'simulated': [fake_kernel],
  'spin': [proto],
  'switches': [proto],
}

foreach name, dependencies : bench_programs
  executable(name, name.underscorify() + '.c', dependencies: dependencies)
endforeach

# Unlike find_library, this looks again once PAPI has been installed.
papi = dependency('papi', required: false)
executable(
  'library-read',
  'library_read.c',
  c_args: '-DHAVE_PAPI=@0@'.format(papi.found().to_int()),
  dependencies: [libpmud, proto, papi],
)
