# Programs whose right answer is known. One name a line; NAME.c, with _ for -, is its source.
workloads = [
  'burn',
  'crew',
  'loop',
  'odd-code',
  'relay',
]

# A sanitizer would add faults and instructions of its own.
workload_args = get_option('b_sanitize') == 'none' ? [] : ['-fno-sanitize=all']

foreach name : workloads
  executable(
    name,
    name.underscorify() + '.c',
    c_args: workload_args,
    link_args: workload_args + ['-Wl,-z,now'],
    include_directories: root_include,
    dependencies: threads,
  )
endforeach

# Programs whose stacks are sampled. `shares` comes in each way that code can be linked.
framed_args = workload_args + ['-fno-omit-frame-pointer', '-mno-omit-leaf-frame-pointer', '-O0']
libshares = shared_library(
  'shares',
  'shares_functions.c',
  c_args: framed_args,
  link_args: workload_args,
  include_directories: root_include,
)
shares_sources = ['shares.c', 'shares_functions.c']
foreach name, how : {
  'maze': {'sources': 'maze.c'},
  'shares': {},
  'shares-fixed': {'link_args': '-no-pie'},
  'shares-frameless': {'c_args': ['-O2', '-fomit-frame-pointer']},
  'shares-library': {'sources': 'shares.c', 'link_with': libshares},
  'shares-without-id': {'link_args': '-Wl,--build-id=none'},
  'touch-pages': {'sources': 'touch_pages.c', 'link_args': '-Wl,-z,now'},
}
  executable(
    name,
    how.get('sources', shares_sources),
    c_args: [framed_args, how.get('c_args', [])],
    link_args: [workload_args, '-Wl,--build-id', how.get('link_args', [])],
    link_with: how.get('link_with', []),
    include_directories: root_include,
    dependencies: threads,
  )
endforeach

# `chains` comes with each way of keeping unwind tables.
signs_returns = host_machine.cpu_family() == 'aarch64' ? ['-mbranch-protection=standard'] : []
foreach name, how : {
  'chains': {'c_args': signs_returns},
  'chains-debug-frame': {
    'c_args': ['-g', '-fno-asynchronous-unwind-tables', '-fno-unwind-tables'],
    'link_args': '-Wl,--compress-debug-sections=zlib',
  },
  'chains-static': {'link_args': ['-static', '-Wl,--no-eh-frame-hdr']},
}
  executable(
    name,
    'chains.c',
    c_args: [workload_args, '-O2', '-fomit-frame-pointer', how.get('c_args', [])],
    link_args: [workload_args, '-Wl,--build-id', how.get('link_args', [])],
    dependencies: threads,
  )
endforeach

# These use the shared libpmud, and are sanitized as it is.
foreach name : ['count-self', 'puppet']
  executable(
    name,
    name.underscorify() + '.c',
    link_args: '-Wl,-z,now',
    dependencies: [libpmud, proto, threads],
  )
endforeach
