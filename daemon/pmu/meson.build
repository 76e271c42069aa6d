daemon_sources += files(
  'arrange.c',
  'attach.c',
  'blueprint.c',
  'breakpoint.c',
  'catalog.c',
  'cgroup.c',
  'counters.c',
  'encoding.c',
  'event.c',
  'event_failure.c',
  'features.c',
  'generic.c',
  'group.c',
  'kernel.c',
  'known.c',
  'machine.c',
  'pack.c',
  'plan.c',
  'probe.c',
  'processor.c',
  'resolve.c',
  'ring.c',
  'ring_record.c',
  'rings.c',
  'rings_read.c',
  'sampled.c',
  'site.c',
  'snapshot.c',
  'sysfs.c',
  'terms.c',
  'trial.c',
)

# Only libpfm4's header is needed here: the daemon loads the library when a name calls for it.
have_libpfm = cc.has_header('perfmon/pfmlib_perf_event.h', required: get_option('libpfm'))
daemon_sources += files(have_libpfm ? 'vendor.c' : 'vendor_none.c')
daemon_dependencies += dependency('dl')
