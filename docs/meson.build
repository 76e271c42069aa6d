# One a line. Each is made from NAME.SECTION.scd.
man_pages = [
  'libpmud.3',
  'pmuctl.1',
  'pmud-install-tables.8',
  'pmud-perf.1',
  'pmud.8',
  'pmud.conf.5',
]

scdoc = find_program('scdoc', native: true, required: get_option('man'))
foreach page : scdoc.found() ? man_pages : []
  custom_target(
    page,
    input: page + '.scd',
    output: page,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
  )
endforeach

# The tests build these against an installed copy. Here they are only kept compiling.
foreach name : with_tests ? ['call', 'overflow', 'regions'] : []
  executable('example-' + name, 'examples' / name + '.c', dependencies: libpmud)
endforeach
