pmuctl_command_dir = get_option('libexecdir') / 'pmud'

rpc_types = custom_target(
  input: files('../../tools/rpc_types.py', '../../schemas/openrpc.json'),
  output: 'rpc_types.h',
  command: [import('python').find_installation(), '@INPUT@', '@OUTPUT@'],
)

export_page = []
foreach name : [
  'call_tree.js',
  'difference.js',
  'flame.css',
  'flame.js',
  'format.js',
  'heat.js',
  'page.css',
  'page.js',
  'plots.js',
  'tables.js',
  'timeline.js',
]
  export_page += embed.process('export/page' / name, extra_args: name.underscorify())
endforeach

# What commands are made of. One that needs a large library is a program of its own:
#   executable('pmuctl-NAME', ..., dependencies: [pmuctl_parts, ...], install_dir: pmuctl_command_dir)
# It is built in this directory, and its main() returns command_main(&its_command, argv).
pmuctl_parts = declare_dependency(
  sources: rpc_types,
  link_with: static_library(
    'pmuctl-parts',
    export_page,
    rpc_types,
    files(
      'base/cli.c',
      'base/command.c',
      'base/field.c',
      'base/memory.c',
      'base/options.c',
      'base/output.c',
      'base/per.c',
      'base/private.c',
      'base/program.c',
      'base/range.c',
      'base/session_file.c',
      'base/session_id.c',
      'base/signals.c',
      'base/times.c',
      'commands/measure/stat.c',
      'compare/contest.c',
      'compare/launcher.c',
      'diff/comparison.c',
      'diff/gate.c',
      'diff/load.c',
      'diff/paired.c',
      'diff/print.c',
      'diff/quantities.c',
      'diff/rank.c',
      'diff/span.c',
      'diff/stacks.c',
      'diff/verdict.c',
      'diff/warnings.c',
      'diff/welch.c',
      'doctor/counting.c',
      'doctor/findings.c',
      'doctor/report.c',
      'doctor/surroundings.c',
      'doctor/trial.c',
      'export/call_tree.c',
      'export/destination.c',
      'export/flame.c',
      'export/json_index.c',
      'export/markup.c',
      'export/source.c',
      'export/whole.c',
      'measure/child.c',
      'measure/config.c',
      'measure/control.c',
      'measure/measurement.c',
      'measure/regions.c',
      'measure/sampling.c',
      'measure/statistics.c',
      'measure/topdown.c',
      'measure/turns.c',
      'perf_data/file.c',
      'perf_data/records.c',
      'perf_data/samples.c',
      'perf_data/script.c',
      'perf_stat/lines.c',
      'perf_stat/ratio.c',
      'perf_stat/report.c',
      'perf_stat/table.c',
      'profile/activity.c',
      'profile/filter.c',
      'profile/notes.c',
      'render/catalog.c',
      'render/cgroups.c',
      'render/counts.c',
      'render/describe.c',
      'render/holders.c',
      'render/intervals.c',
      'render/phases.c',
      'render/profile.c',
      'render/properties.c',
      'render/repeats.c',
      'render/result.c',
      'render/sessions.c',
      'render/sparkline.c',
      'render/status.c',
      'text/format.c',
      'text/markdown.c',
      'text/progress.c',
      'text/table.c',
      'text/terminal.c',
    ),
    c_args: [
      '-DPMUD_PREFIX="@0@"'.format(get_option('prefix')),
      '-DPMUD_BINDIR="@0@"'.format(get_option('bindir')),
      '-DPMUD_COMMANDDIR="@0@"'.format(pmuctl_command_dir),
    ],
    dependencies: libpmud_static,
  ),
  dependencies: [libpmud_static, libm],
)

pmuctl = executable(
  'pmuctl',
  files(
    'commands/history/delete.c',
    'commands/history/diff.c',
    'commands/history/explain.c',
    'commands/history/report.c',
    'commands/history/sessions.c',
    'commands/history/show.c',
    'commands/machine/call.c',
    'commands/machine/doctor.c',
    'commands/machine/info.c',
    'commands/machine/list.c',
    'commands/machine/status.c',
    'commands/measure/compare.c',
    'commands/measure/record.c',
    'commands/measure/yield.c',
    'commands/steps/mark.c',
    'commands/steps/read.c',
    'commands/steps/stage.c',
    'commands/steps/start.c',
    'commands/steps/stop.c',
    'main.c',
  ),
  dependencies: pmuctl_parts,
  install: true,
)

executable(
  'pmud-perf',
  files(
    'perf/graph.c',
    'perf/input.c',
    'perf/list.c',
    'perf/main.c',
    'perf/record.c',
    'perf/report.c',
    'perf/script.c',
    'perf/stat.c',
    'perf/histogram.c',
  ),
  dependencies: [pmuctl_parts, libresolv],
  install: true,
)

# A directory to put first on PATH. The link is relative, so that the tree can be moved.
perf_dir = get_option('prefix') / pmuctl_command_dir / 'bin'
perf_target = run_command(
  'realpath', '-ms', '--relative-to', perf_dir, get_option('prefix') / get_option('bindir') / 'pmud-perf',
  check: true,
)
install_symlink('perf', install_dir: perf_dir, pointing_to: perf_target.stdout().strip())

executable(
  'pmuctl-export',
  files(
    'export/folded.c',
    'export/html.c',
    'export/main.c',
    'export/pprof.c',
    'export/tables/lines.c',
    'export/tables/rows.c',
    'export/tables/sqlite.c',
    'export/tables/sqlite_samples.c',
    'export/tables/tables.c',
    'export/trace.c',
  ),
  dependencies: [pmuctl_parts, dependency('sqlite3'), dependency('zlib'), libresolv],
  install: true,
  install_dir: pmuctl_command_dir,
)

code_parts = declare_dependency(
  link_with: static_library(
    'pmuctl-code',
    files('code/debug_files.c', 'code/listing.c', 'code/object_code.c', 'code/tool.c'),
    dependencies: [pmuctl_parts, lines_child, dependency('libdebuginfod')],
  ),
  dependencies: [pmuctl_parts, lines_child, dependency('libdebuginfod')],
)
foreach name : ['annotate', 'symbolize']
  executable(
    'pmuctl-' + name,
    'code' / name + '.c',
    dependencies: code_parts,
    install: true,
    install_dir: pmuctl_command_dir,
  )
endforeach

executable(
  'pmuctl-top',
  files(
    'top/busy.c',
    'top/cgroup_pane.c',
    'top/cpu_pane.c',
    'top/feed.c',
    'top/history.c',
    'top/hotspot_pane.c',
    'top/hotspots.c',
    'top/main.c',
    'top/paint.c',
    'top/screen.c',
  ),
  dependencies: [pmuctl_parts, dependency('ncursesw')],
  install: true,
  install_dir: pmuctl_command_dir,
)

executable(
  'pmuctl-exporter',
  files(
    'export/pprof.c',
    'exporter/collector.c',
    'exporter/exposition.c',
    'exporter/main.c',
    'exporter/profiles.c',
    'exporter/server.c',
  ),
  dependencies: [pmuctl_parts, libevent, dependency('libevent_extra'), dependency('zlib')],
  install: true,
  install_dir: pmuctl_command_dir,
)
