libpmud_dependencies = [proto, json_c, threads]

# pmuctl links this one, so that it starts sooner and runs from any prefix.
libpmud_archive = static_library(
  'pmud-archive',
  files(
    'connection.c',
    'failure.c',
    'message.c',
    'request.c',
    'self/counters.c',
    'self/flush.c',
    'self/counters_init.c',
    'self/overflow.c',
    'self/read.c',
    'self/region.c',
    'self/self.c',
    'self/thread.c',
    'socket.c',
  ),
  dependencies: libpmud_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
libpmud_static = declare_dependency(link_with: libpmud_archive, dependencies: libpmud_dependencies)

libpmud_shared = shared_library(
  'pmud',
  link_whole: libpmud_archive,
  dependencies: libpmud_dependencies,
  link_args: [
    '-Wl,--version-script=' + meson.current_source_dir() / 'libpmud.map',
    # A thread's exit calls into the library, maybe after dlclose().
    '-Wl,-z,nodelete',
    # No symbol is looked up inside a region or a signal handler.
    '-Wl,-z,now',
  ],
  link_depends: 'libpmud.map',
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
libpmud = declare_dependency(link_with: libpmud_shared, include_directories: '.')

install_headers('pmud.h')
import('pkgconfig').generate(
  filebase: 'libpmud',
  name: 'libpmud',
  description: 'Client of pmud, the performance counter daemon',
  libraries: ['-L${libdir}', '-lpmud'],
)
