subdir('workloads')
subdir('unit')
if get_option('fuzz')
  subdir('fuzz')
endif
