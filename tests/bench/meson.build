bench_programs = {
  'floor': [proto],
  'history': [daemon],
  'round-trip': [proto],
  'simulated': [fake_kernel],
}

foreach name, dependencies : bench_programs
  executable(name, name.underscorify() + '.c', dependencies: dependencies)
endforeach
