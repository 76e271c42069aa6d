project(
  'pmud',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0.0',
  # On a Debian without dpkg-dev meson would choose lib64, where neither ld.so nor pkg-config looks.
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized', 'libdir=lib'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPMUD_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter',
  # pmuctl's JSON keys are checked by way of pointer types.
  '-Werror=incompatible-pointer-types',
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wvla',
    '-Wwrite-strings',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

root_include = include_directories('.')
threads = dependency('threads')
libm = cc.find_library('m')
# For base64.
libresolv = cc.find_library('resolv')
json_c = dependency('json-c')
libevent = dependency('libevent_core')
libsystemd = dependency('libsystemd')
zstd = dependency('libzstd')

# Turns a data file into `const char SYMBOL[]`, ending in a NUL, and `const size_t SYMBOL_size`.
embed = generator(
  find_program('tools/embed'),
  output: '@PLAINNAME@.c',
  arguments: ['@EXTRA_ARGS@', '@INPUT@', '@OUTPUT@'],
)

# A cross build makes only the programs that the emulated machine runs, which need no cmocka.
if meson.can_run_host_binaries()
  cmocka = dependency('cmocka', required: get_option('tests'))
  with_tests = cmocka.found()
else
  with_tests = get_option('tests').allowed()
endif

subdir('proto')
subdir('daemon')
subdir('client')
subdir('systemd')
subdir('docs')
if with_tests
  subdir('tests')
endif
