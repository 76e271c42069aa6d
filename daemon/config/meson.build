daemon_sources += files(
  'check.c',
  'fields.c',
  'ini_file.c',
  'json.c',
  'members.c',
  'quantity.c',
  'sections.c',
  'settings.c',
)
daemon_dependencies += [dependency('inih'), json_c]
