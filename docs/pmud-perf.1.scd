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

*list* [*--raw-dump*] [*--no-desc*] [_KIND_ | _PATTERN_]...
	List the events and metrics that work here. A _KIND_ is *hw*, *sw*, *cache*,
	*pmu*, *tracepoint*, *metric* or *metricgroup*.

*version*
	Print perf's version whose formats it writes, and then pmud's.

# EXIT STATUS

As for *pmuctl*(1).

# SEE ALSO

*pmuctl*(1), *pmud*(8), *perf-stat*(1)
