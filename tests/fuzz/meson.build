# NAME.c defines LLVMFuzzerTestOneInput, and corpus/NAME/ holds its seeds. One name a line.
fuzz_targets = [
  'chunk',
  'dwarf',
  'elf',
  'event',
  'formula',
  'helper',
  'perf_map',
  'reply',
  'request',
  'ring',
  'sample_chunk',
  'session_file',
  'settings',
  'tables',
]

# Targets link the daemon, unless they are listed here.
fuzz_dependencies = {
  'dwarf': lines_child,
  'elf': unwind_child,
  'event': fake_kernel,
  'perf_map': jit_child,
  'reply': libpmud_static,
  'tables': fake_kernel,
}

foreach name : fuzz_targets
  executable(
    'fuzz-' + name,
    name + '.c',
    c_args: '-Wno-missing-prototypes',
    link_args: '-fsanitize=fuzzer',
    dependencies: fuzz_dependencies.get(name, daemon),
  )
endforeach
