daemon_sources += files(
  'check.c',
  'fields.c',
  'ini_file.c',
  'json.c',
  'members.c',
  'quantity.c',
  'session_section.c',
  'settings.c',
  'trigger_json.c',
)
daemon_dependencies += [dependency('inih'), json_c]
