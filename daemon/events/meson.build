daemon_sources += files(
  'breakpoint.c',
  'catalog.c',
  'encoding.c',
  'event.c',
  'failure.c',
  'features.c',
  'generic.c',
  'known.c',
  'probe.c',
  'resolve.c',
  'resolver.c',
  'terms.c',
)
