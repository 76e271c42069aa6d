subdir('workloads')
subdir('vm')
if meson.can_run_host_binaries()
  subdir('unit')
  subdir('bench')
endif
if get_option('fuzz')
  subdir('fuzz')
endif
