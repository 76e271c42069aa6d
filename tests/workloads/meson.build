# Programs whose right answer is known. One name a line; NAME.c, with _ for -, is its source.
workloads = [
  'burn',
  'crew',
  'loop',
  'relay',
  'touch-pages',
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
