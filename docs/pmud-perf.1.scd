pmud-perf(1)

# NAME

pmud-perf - perf's command line and output, measured through pmud

# SYNOPSIS

*pmud-perf* _COMMAND_ [_OPTIONS_] [_ARGUMENTS_]

# DESCRIPTION

*pmud-perf* lets scripts and tools that were written for perf run without
privilege. It writes what perf 6.1 writes. Each measurement is a session of
*pmud*(8), which *pmuctl*(1) can show later.

It is also installed as _/usr/libexec/pmud/bin/perf_. Put that directory first
on *PATH* to have a tool use it.

A command or an option that is not listed here is refused by name.

# COMMANDS

*stat* [_OPTIONS_] [[*--*] _COMMAND_...]
	Count events, and write the counts to stderr. It takes the options of
	*pmuctl stat*, and:

	*-j*, *--json-output*
		Write a line of JSON for each count.

	*--interval-print* _MS_
		The same as *-I*.

	*--append*
		Add to the file of *-o*.

	*--log-fd* _FD_
		Write to this descriptor.

	*-n*, *--null*
		Show only the times.

	*-S*, *--sync*
		Call *sync*(2) before each run.

	*--no-csv-summary*
		Under *-x* and *--summary*, leave out the word "summary".

	*--no-big-num*
		Do not group digits as the locale does.

	*--no-merge*
		Refuse an event that would be summed over several PMUs.

	*-B*, *--big-num*, *--scale*, *--hybrid-merge*
		These ask for the default.

	*-e* also takes _duration_time_, _user_time_ and _system_time_.

	If a count is incomplete, a warning goes to stderr, or to the terminal if
	stderr holds the counts.

*record* [_OPTIONS_] [[*--*] _COMMAND_...]
	Sample, by default at 4000 Hz, and then write _perf.data_ or the file of
	*-o*. A file of that name is kept as _FILE.old_. Ctrl-C ends the recording.
	It takes the options of *pmuctl record* that choose events, target and
	sampling, *-D*, *--wait*, and:

	*-m*, *--mmap-pages* _PAGES_
		The size of each CPU's ring, in pages or as in _16M_.

	*-q*, *--quiet*
		Print only warnings.

	*-T*, *--timestamp*, *-P*, *--period*, *--sample-cpu*, *-N*, *--no-buildid-cache*
		These ask for the default.

*script* [_OPTIONS_]
	List the samples of a file that *record* has written.

	*-i*, *--input* _FILE_
		Read this file, not _perf.data_.

	*-F*, *--fields* _FIELDS_
		Of _comm_, _pid_, _tid_, _cpu_, _time_, _period_, _event_, _ip_, _sym_,
		_symoff_, _dso_, _brstack_ and _trace_, which is always empty. With signs,
		as in _+pid,-period_, they change the default.

	*--header*, *--header-only*
		First say where and what was recorded, or say only that.

	*--ns*
		Give times to the nanosecond.

	*-G*, *--hide-call-graph*, *--max-stack* _N_
		Leave stacks out, or give their innermost _N_ frames.

	*-C*, *--cpu* _CPUS_, *--pid* _PID_, *--tid* _TID_
		Give only these samples.

	*-f*, *--force*, *--no-inline*, *--demangle*
		These ask for the default.

*report* [*--stdio*] [_OPTIONS_]
	Sum the samples of such a file, in a table for each event. It takes *-i*,
	*-C*, *--header*, *--header-only*, *-f*, *--no-inline* and *--demangle* as
	*script* does, and:

	*-s*, *--sort* _KEYS_
		Of _comm_, _pid_, _dso_ and _symbol_. The default is _comm,dso,symbol_.

	*--children*, *--no-children*
		Whether a row of a recording with stacks also has the share of what it
		calls. By default it does.

	*-g*, *--call-graph* _TYPE_
		_graph_, the default, draws each row's stacks below it. _none_ does not.

	*-n*, *--show-nr-samples*, *--show-total-period*
		Add the number of samples, or of events.

	*--percent-limit* _PERCENT_
		Leave out the rows and branches below this share. By default that is
		no row, and the branches below 0.5.

	*-q*, *--quiet*
		Leave out the comments.

*list* [*--raw-dump*] [*--no-desc*] [_KIND_ | _PATTERN_]...
	List the events and metrics that work here. A _KIND_ is *hw*, *sw*, *cache*,
	*pmu*, *tracepoint*, *metric* or *metricgroup*.

*version*
	Print perf's version whose formats it writes, and then pmud's.

# EXIT STATUS

As for *pmuctl*(1).

# SEE ALSO

*pmuctl*(1), *pmud*(8), *perf-stat*(1), *perf-record*(1), *perf-script*(1),
*perf-report*(1)
