daemon_sources += embed.process('../../schemas/openrpc.json', extra_args: 'openrpc_document')
daemon_sources += files(
  'call.c',
  'connection.c',
  'dispatch.c',
  'methods/history.c',
  'methods/pmu.c',
  'methods/samples.c',
  'methods/session.c',
  'methods/status.c',
  'methods/table.c',
  'methods/thread.c',
  'notifications.c',
  'pool.c',
  'result_json.c',
  'server.c',
  'session_json.c',
  'wire.c',
)
