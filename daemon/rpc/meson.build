daemon_dependencies += json_c
daemon_sources += embed.process('../../schemas/openrpc.json', extra_args: 'openrpc_document')
daemon_sources += files(
  'call.c',
  'config_json.c',
  'connection.c',
  'dispatch.c',
  'fields.c',
  'methods.c',
  'methods_history.c',
  'methods_pmu.c',
  'methods_samples.c',
  'methods_session.c',
  'methods_thread.c',
  'notifications.c',
  'pool.c',
  'result_json.c',
  'server.c',
  'session_json.c',
  'status.c',
  'wire.c',
)
