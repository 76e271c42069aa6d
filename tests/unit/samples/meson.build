unit_tests += {
  'sample-chunk': {'sources': files('chunk.c')},
  'sample-profile': {'sources': files('profile.c')},
}
