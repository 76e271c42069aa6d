daemon_sources += files(
  'holds.c',
  'kallsyms.c',
  'namer.c',
  'objects.c',
  'sandboxed.c',
  'spaces.c',
  'proc_scan.c',
  'symtab.c',
)

# A program of its own, so that the daemon never maps elfutils. Tests link all but its main().
symbols_child_dependencies = [
  proto,
  zstd.partial_dependency(compile_args: true),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libseccomp'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
symbols_child = declare_dependency(
  link_with: static_library(
    'symbols-child',
    files(
      '../../base/message.c',
      'child/demangle.c',
      'child/eh_frame.c',
      'child/elf_file.c',
      'child/go_table.c',
      'child/image.c',
      'child/plt.c',
      'child/sandbox.c',
      'child/symbol_cache.c',
      'symtab.c',
    ),
    dependencies: symbols_child_dependencies,
  ),
  dependencies: symbols_child_dependencies,
)
symbols_directory = get_option('libexecdir') / 'pmud'
symbols_program = executable(
  'pmud-symbols',
  'child/main.c',
  dependencies: [symbols_child, zstd.partial_dependency(compile_args: true)],
  install: true,
  install_dir: symbols_directory,
)

# Where the children lie as seen from pmud, once installed.
children_directory = symbols_directory
if not children_directory.startswith('/')
  foreach level : get_option('bindir').split('/')
    children_directory = '..' / children_directory
  endforeach
endif
symbols_paths = configuration_data()
symbols_paths.set_quoted('CHILDREN_DIRECTORY', children_directory)
configure_file(output: 'paths.h', configuration: symbols_paths)
