proto = declare_dependency(
  include_directories: root_include,
  link_with: static_library(
    'proto',
    files(
      'buffer.c',
      'cgroup_name.c',
    'cpuset.c',
      'error.c',
      'formula.c',
  'framer.c',
      'json_document.c',
      'json_writer.c',
      'text.c',
      'timestamp.c',
      'util.c',
    ),
    include_directories: root_include,
    dependencies: json_c,
    gnu_symbol_visibility: 'hidden',
    pic: true,
  ),
)
