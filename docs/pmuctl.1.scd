pmuctl(1)

# NAME

pmuctl - measure with the machine's performance counters, through pmud

# SYNOPSIS

*pmuctl* [*--socket* _PATH_ | *--private*] _COMMAND_ [_OPTIONS_] [_ARGUMENTS_]

# DESCRIPTION

*pmuctl* asks *pmud*(8) for measurements and shows their results. Each
measurement is a _session_, each start of it is a _run_, and pmud stores them
all.

An _ID_ is a session's number, its name, or *last*. A name means your newest
session of that name or, for an operator who has none, the always-on one. *last*
is your newest of all. _ID_._RUN_ is one run;
otherwise it is the last. If a session is named "v1.2", that ID means it, and
not run 2 of "v1". A command that only reads also takes a file from
*export -o* _NAME_.pmud in place of an _ID_, and then needs no service.

A _TIME_ that is a length has a unit: *ns*, *us*, *ms*, *s*, *m*, *h*, *d* or
*w*, as in 1.5s or 1h30m. A point in time is written 03:00 (the last one),
2026-01-31, "2026-01-31 12:00", *today*, *yesterday*, *now*, or as in RFC 3339.
Without an offset it is local time.

# COMMON OPTIONS

These may stand before the command or after it.

*--json*
	Write JSON on one line, in the shape that the protocol gives. It is the
	same in every locale, and counts are exact 64-bit integers. The layout of
	tables may change between versions; the JSON only gains fields.

*-o*, *--output* _FILE_
	Write to _FILE_, or with *-* to stdout. The file keeps its old contents
	until there is something to write.

*--socket* _PATH_
	pmud's socket. The default is *PMUD_SOCKET*, or else _/run/pmud/pmud.sock_.

*--private*
	Run a pmud for this one command, with your own rights and a history of its
	own. It ends with pmuctl, and its log is shown only if it fails. The
	kernel's *perf_event_paranoid* then applies to you: at 2, only user mode is
	counted, so the default events get *:u* and those that you name need it, as
	in *-e page-faults:u*; at 3, nothing can be counted. A second
	private command waits up to 3 s for the first and then fails, unless it has
	another *XDG_STATE_HOME*.

*-h*, *--help*
	Print the options and examples, of pmuctl or of a command.

*--version*
	Print the version.

# MEASURING

*stat* [_OPTIONS_] [*--* _COMMAND_...]
	Count events, and print the totals and metrics. It ends with the command,
	the target or *--duration*, or on Ctrl-C. It takes the options under WHAT TO
	MEASURE, and:

	*-A*, *--no-aggr*
		Also show each CPU.

	*--per-core*, *--per-die*, *--per-socket*, *--per-node*
		Also show the sums and metrics of each physical core, die, socket or
		NUMA node. *read*, *stop*, *show* and *export* take these too.

	*-d*, *--detailed*
		Add events of the L1 data and last level caches. *-dd* adds the L1
		instruction cache and the TLBs, and *-ddd* prefetches. Not for *record*.

	*-D*, *--delay* _MS_
		Begin to measure this long after the command starts.

	*--timeout* _MS_
		As *--duration*, but then send the command SIGTERM, which is no failure.

	*--topdown*[=_LEVEL_]
		Show where the pipeline's slots go, as a tree down to _LEVEL_ (1), and
		mark what is over its threshold. Most processors need the tables of
		*pmud-install-tables*(8). Not for *record*.

	*--spread*
		Count groups that do not fit together in different runs, instead of
		multiplexing them, and say which run gave which number. It makes more
		runs than *-r* if it must. Not for *record*.

	*--interval-count* _N_
		End after _N_ intervals of *-I*. Not for *record*.

	*--pre* _COMMAND_, *--post* _COMMAND_
		Run this in a shell before or after each run, unmeasured. If it fails,
		so does pmuctl.

	*-x*, *--field-separator* _SEP_
		Write the lines of *perf stat -x* instead of tables. With *-I* they have
		no totals, unless you add *--summary*. Not for *record*.

	*-r*, *--repeat* _N_
		Make _N_ runs of one session, and show their mean and spread. The
		spread is the standard deviation as a share of the mean. The JSON is
		the last run's result, plus _runs_ and _statistics_. A later run that
		is interrupted is left out.

	*--wait* _TIME_
		If the counters are taken, say by whom, and queue for this long.

	With *-I* it prints a row for each interval as it ends. With *--json* those
	are lines of JSON, and the result is the last line.

*record* [_OPTIONS_] [*--* _COMMAND_...]
	Take samples for *report* and *export*, and print the totals with the
	samples that were kept, lost and throttled. Without *-e* it samples cycles,
	or cpu-clock on a machine that cannot, and says so. It takes the options of
	*stat*, and:

	*-F*, *--freq* _HZ_
		Take this many samples a second. The default is 999, but a tracepoint
		or a breakpoint is sampled at every event. *max* is the most that the
		kernel allows.

	*-c*, *--count* _N_
		Take a sample every _N_ events instead; for a clock, nanoseconds.

	*-g*, *--stacks*
		Record each sample's stack, as *--call-graph auto* does.

	*--call-graph* fp|dwarf[,_BYTES_]|auto
		Record each sample's stack. *fp* follows frame pointers. *dwarf* needs
		none: it copies the top _BYTES_ of the stack (32000, at most 65528) and
		unwinds that by the program's tables. *auto* takes *dwarf* where the
		rate is known to be bearable, else *fp*, and says which.
		Where the rings have room, it copies 65528.

	*-b*, *--branch-any*
		Record the last branches, where the PMU can.

	*--off-cpu*
		Also sample the event *off-cpu*: the stacks at which threads wait, each
		weighted by the time until it ran again. It implies *-g*. See *report --wall*.

	*--short-lived*
		Also sample threads and processes that live for less than one period,
		as in a shell script or a build. It samples a clock, and interrupts
		every CPU that the target may use.

	*--buffer* _KIB_
		The size of each CPU's ring. By default it is sized from the rate.

	*--timebase* _EVENT_
		Sample only this event. The events of *-e* and *-M* are counted, and
		each sample holds what they have counted since the one before:
		*export --table sample_counts*.

	If a *--config* file has sampled events, its other events are only counted.

*compare* [_OPTIONS_] _COMMAND_ _COMMAND_...
	Run the commands in pairs, in random order, and show each one's change from
	the first, A: the median over the pairs, with its 95% confidence interval.
	Each _COMMAND_ is one argument. It is split and expanded as a shell would,
	but run without one. It reads _/dev/null_, and its output is dropped, but
	for the end of its stderr if it fails. Each command's runs are a session;
	*--name* _NAME_ calls them _NAME_-a, _NAME_-b and so on.

	It takes the options under WHAT TO MEASURE, and those of *diff*. A gate
	fails if the whole interval is beyond its limit, and passes if none of it
	is. The exit status is 0 if all passed, 1 if one failed, 3 if one is
	undecided, and 125 to 127 if a command or pmuctl failed.

	*-r*, *--repeat* _N_
		Run _N_ pairs. Otherwise it goes on until every gate is decided or,
		without gates, until the change in time is well known.

	*--max-time* _TIME_
		Begin no pair after this long. Without it and *-r*, that is 1m with
		gates and 10s without, but at least 8 pairs.

	*--warmup* _N_
		First run each command _N_ times, and keep nothing. The default is 1.

	*--prepare* _COMMAND_
		Run this with _/bin/sh_ before each run, unmeasured.

	*--shell*
		Run the commands with _/bin/sh_, whose start-up is then measured too.

	*--ignore-failure*
		Go on whatever a command's exit status is.

	*--show-output*
		Pass the commands' stdout and stderr on to stderr.

	*-g*, or any other option of *record*
		Afterwards, profile each command as *record* would: for 2 s or the runs
		of *-r*, whichever is less, but at least 3 runs.
		Show the symbols that changed most. If a gate failed on
		an event that is no clock, that event is sampled.

	*--wait* _TIME_
		As for *stat*.

*top* [*-e* _EVENTS_] [*-M* _NAMES_] [*-C* _CPUS_ | *-G* _CGROUP_ | *-p* _PIDS_ | *-t* _TID_] [*-I* _MS_] [*-n* _N_]
	Watch rates and metrics live, in total and for each CPU, with their last 120
	intervals, and see who holds the counters. CPUs and cgroups are for
	operators. With *-p* (and *--tree*) or *-t*, it ends when its target does. Its session
	is a background one: it pauses, and says so, while another needs the
	counters. It reconnects when pmud comes back, and deletes its session when
	it ends; the next *top* deletes that of one that was killed.

	Below them are the busiest processes and functions, in percent of one CPU. They
	come from a second session, which samples *cpu-clock* at 199 Hz. They cover two
	seconds, or one interval if that is longer, and are a second behind. *f* gives
	them the whole screen.

	_busy_ is the share of time that a CPU worked, from _/proc/stat_. A star
	marks a value that is not exact. CPUs that do not fit a row each are shown
	as a grid of the chosen rate or metric, in numbers or else in bars.

	With *--per-cgroup*, *--depth* and *--max-cgroups* as for *stat*, or with a
	pattern for *-G*, cgroups take the place of the CPUs, the highest first.

	The arrows choose a rate or metric, *s* sorts the CPUs by it, *g* switches
	between table and grid, PgUp, PgDn, Home and End scroll, and *q* quits.
	*NO_COLOR* turns colors off.

	*-n*, *--count* _N_
		End after _N_ updates.

	With *--json* it needs no terminal, and prints a line for each update:
	_state_ (_running_, _paused_, _reconnecting_ or _no_answer_), _interval_
	(null unless it is running) and _holders_.

*yield* [*-C* _CPUS_] [*--wait* _TIME_] [*--name* _NAME_] *--* _COMMAND_...
	Keep the counters clear while a tool such as perf opens its own. Background
	sessions pause, and others wait or are refused.

# WHAT TO MEASURE

Unless an option names the target, it is the command if there is one, and
otherwise all CPUs.

*-e*, *--event* _EVENTS_
	Events in perf's syntax, separated by commas. May be repeated. The default
	is the software basics, plus cycles, instructions, branches and
	branch-misses where they exist.

*--filter* _FILTER_
	Take only those hits of the tracepoints of the *-e* before it that pass
	this filter, such as 'fd == 1'. A tracepoint's name may have wildcards, as in
	'syscalls:sys_enter\_\*'.

*-M*, *--metrics* _NAMES_
	Metrics or bundles, which bring their events. Obvious ones, such as _ipc_,
	are shown unasked.

*-a*, *--all-cpus*
	All CPUs.

*-C*, *--cpu* _CPUS_
	Those CPUs, such as 0-3,8.

*-p*, *--pid* _PID_[,_PID_...]
	Running processes with all their threads, and the children that they start
	from now on. The run ends when the last of these processes exits.

*--tree*
	With *-p*, also the descendants that they have already, such as a server's
	workers.

*-t*, *--tid* _TID_
	One thread.

*-G*, *--cgroup* _CGROUP_
	A path below the cgroup v2 mount, or a systemd unit's name.

*--per-cgroup*
	Count each cgroup below the target, which by default is all CPUs. A *-G*
	with \* or ? is a pattern, and counts each match.

*--depth* _N_, *--max-cgroups* _N_
	How many levels of cgroups have rows (2, or 1 for a pattern), and how many
	cgroups are counted at once (256).

*--per-thread*
	Count each thread of the process.

*-i*, *--no-inherit*
	Leave child processes out.

*--split-children*
	Tell the children's part of hardware events too, which takes twice the
	counters. Software events always have it.

*-I*, *--interval* _MS_
	Read and store the counters this often. The default is 1000.

*--duration* _TIME_
	End the run after this long. A command is left to finish.

*--claim* *shared*|*exclusive*|*background*
	Run beside others where the events fit (the default); alone; or whenever
	there is room.

*--fit* *multiplex*|*rotate*|*exact*
	If the PMU cannot hold all events, let the kernel share its counters (the
	default); run one fitting group at a time; or refuse.

*--slice* _MS_
	Each group's turn under *--fit rotate*. The default is 100.

*--name* _NAME_, *--label* _KEY_=_VALUE_
	To find the session again. Labels may be repeated.

*--config* _FILE_
	A session's config as the protocol takes it, or *-* for stdin. It is strict
	JSON, with or without a byte order mark and CRLF. Other options override
	its fields; labels are added.

# MEASURING STEP BY STEP

*stage* [_OPTIONS_] [*--session* _ID_]
	Check a measurement, store it, and print the session's number. It takes the
	options under WHAT TO MEASURE. The plan goes to stderr, on a terminal or if
	some count will not be exact. With *--session* it replaces that session's
	config.

*start* _ID_ [*--wait* _TIME_]
	Start a new run, which goes on after pmuctl has exited. With _ID_._RUN_ it
	is safe to repeat.

*read* _ID_ [*-A*]
	Print what has been counted so far.

*mark* [_ID_] _LABEL_ [*--units* _N_]
	Name the phase that ends now, in which _N_ units of work were done, and
	print its counts. Without _ID_ the session is *PMUD_SESSION*, and nothing is
	printed unless *--json* or *-o* is given.

*stop* _ID_ [*-A*]
	Stop the run, and print its result once it is on disk. It may be repeated.
	A result that cannot be stored is still printed, and the command fails.

# LOOKING BACK

*sessions* [_OPTIONS_]
	List sessions, newest first.

	*--name* _NAME_, *--label* _KEY_=_VALUE_, *--owner* _USER_, *--state* _STATE_
		Only those that match. The states are _staged_, _queued_, _running_,
		_paused_ and _stopped_.

	*--since* _TIME_, *--until* _TIME_
		Only those staged or running after, or before, that time. A length
		means that long ago.

	*-n*, *--limit* _N_, *--all*
		The newest _N_, or all. The default is 50, and with *--json* all.

*show* _ID_ [_OPTIONS_]
	Show a run: totals, metrics, each event's rate over time, threads, gaps,
	marks and regions with their counts per unit, and where it came from.

	*--from* _TIME_, *--to* _TIME_
		Take the totals and the plot from the intervals that lie mostly in
		this range. A length counts from the run's start. The JSON gains _range_.

	*--since* _TIME_, *--until* _TIME_
		The same, but a length means that long ago. A range that is given by
		the clock is shown by it, with a note if the run began later.

	*--step* _TIME_
		List the counts in steps of this length. The JSON gains _intervals_.

	*-A*
		Also show each CPU.

*report* [_ID_] [_OPTIONS_]
	Sum the samples of a run, by default *last*.
	SELF is the share of the sampled event that fell in
	the row itself, and TOTAL includes what it called. Notes tell of lost and
	throttled samples, and of stacks that look cut short for want of frame
	pointers. It takes the range options of *show*, and:

	*--by* _KEYS_
		What a row stands for: one key, or several with commas between.
		*command*, *process*, *thread* and *cgroup* say whose samples they are.
		*symbol* (the default), *line*, *object* and *stack* say which code. A line's row is named
		_FILE_:_LINE_, and code without lines has the row of its symbol.

	*--wall*
		After *record --off-cpu*: sum the threads' running, blocked and preempted
		time. *-e off-cpu* sums the last two alone.

	*-S*, *--symbol* _NAME_
		Only the stacks through this function. Without *--by*, its callers and
		callees follow, in JSON as _callers_ and _callees_. *--by caller* or *--by
		callee* gives just those.

	*--inline*
		Show inlined functions as frames. Otherwise they count as the function
		that they are inlined into.

	*-s*, *--sort* _KEYS_
		The same as *--by*. Both take perf's *sym*, *srcline*, *dso*, *comm*, *pid* and
		*tid* too.

	*--children*, *--no-children*
		Sort by TOTAL, or by SELF (the default).

	*--stdio*
		Accepted as in perf. The report is always text.

	*-n*, *--limit* _N_
		The first _N_ rows, or with 0 all. The default is 40 rows or 10 stacks,
		and with *--json* all. The JSON is the protocol's profile, plus _notes_
		and each row's _self_share_ and _total_share_, from 0 to 1.

	*-e*, *--event* _EVENT_
		Which sampled event. The default is the one that an always-on profile goes
		by, or else the first that has samples.

	*-C*, *--cpu* _CPUS_, *-p*, *--pid* _PID_, *-t*, *--tid* _TID_
		Only the samples of those CPUs, that process or that thread.

	*-G*, *--cgroup* _NAME_
		Only the samples in or below that cgroup: a path, a systemd unit, or a
		pattern of either.

*explain* _ID_ [_OPTIONS_]
	Compare a span of a run with the time before it. It prints which events
	moved and, if the run has samples, estimates which cgroups, processes and
	functions moved them. Without a time, it takes up to three of the most
	unusual spans of the last week. It takes *--from*, *--to*, *--since* and
	*--until* as *show* does, and:

	*--at* _TIME_
		The spike at or near that time of day, or that far into the run. If there
		is none, the minute from then.

*annotate* _ID_ _SYMBOL_ [_OPTIONS_]
	Show a function's source, each line with its share of the run's samples.
	SELF includes what is inlined on that line, and TOTAL also what is called
	there. _SYMBOL_ is a name from *report --inline*, and may lack its parameters
	and outer scopes. A note says if the source has changed since the run. It
	takes the range options of *show*, the *-e*, *-C*, *-p* and *-t* of *report*, and:

	*--asm*
		Show instructions, through *objdump*(1). It fails if the file is no
		longer the one that was run.

	*-U*, *--context* _N_
		The rows to show on either side of each that has a share. The default
		is 5, or 20 with *--asm*.

	*--source-dir* _DIR_
		Where the source is, if it has moved. The longest end of each recorded
		path that exists under _DIR_ is taken.

	*--debug* _PATH_
		A file, directory or Debian package that has the program as it was run.

*symbolize* _ID_ [_PATH_...] [*--all*]
	Give a finished run the names and lines that it lacks, and print for each
	file how many places in its code have got them. A _PATH_ is an ELF file, a
	directory that is searched for such files, or a Debian package. After those
	it tries _/usr/lib/debug_, and the servers in *DEBUGINFOD_URLS*, from which
	*annotate* also fetches source and programs. With *--all* it reads lines
	again for places that have some.

*export* _ID_ [_OPTIONS_]
	Write a run for other programs. A file named by *-o* is replaced only by a
	whole export. It takes the range options and *--step* of *show*, for samples
	the *-e*, *-C*, *-p* and *-t* of *report*, and:

	*-f*, *--format* _FORMAT_
		*csv* or *jsonl* for one table, *sqlite* for all, *trace* for Perfetto,
		*html* for a page with plots, and for stacks *folded*, *pprof* or *svg*.
		*perf* is a perf.data, and *script* the text of *perf-script*(1).
		*pmud* is the whole session, as a file that stands in for an _ID_.
		The default is what the name of the *-o* file ends in, or else *csv*.
		*--json* means *jsonl*.

	*--table* _TABLE_
		For *csv* and *jsonl*: _counts_ (the default), _metrics_, _totals_,
		_metric_totals_, _threads_, _marks_, _mark_counts_, _regions_, _gaps_,
		_samples_, _sample_counts_ or _session_.

	*-A*, *--sum-cpus*
		Give each CPU's counts (the default), or all CPUs as one.

	*--per-core*, *--per-die*, *--per-socket*, *--per-node*
		Give each of those in place of each CPU.

	*--inline*
		For *folded*, *svg* and *html*: show inlined functions as frames. *pprof*
		always has them, and lines.

	*--wall*
		For stacks, after *record --off-cpu*: running and waiting together, in
		nanoseconds. Flame graphs do this unless *-e* is given.

	*--period*
		For *folded*: weigh a stack by its events, not by its samples.

*diff* _ID_ _ID_ [_OPTIONS_]
	Show what changed from the first session, A, to the second, B: for each
	event and metric, and with their shares of the total for each phase, region
	and symbol. Where both have units of work, it also compares per unit. An
	_ID_ without _RUN_ means all of a session's runs here, and
	_ID_@_FROM_.._TO_ is a time range of one run, with times as for *--from*.
	It warns if processors, configs or qualities differ.

	With two or more runs on each side, +/- is the 95% confidence interval of
	the change (Welch's), and a change within it is called _noise_. That leaves
	out the machine's drift between the sides. So a larger change is
	_unconfirmed_, unless the sides ran in turn or it is in a count of work, such
	as instructions. *compare* avoids this.

	*--fail-above* _NAME_=_N_%, *--fail-below* _NAME_=_N_%
		Exit with 1 if the mean rose, or fell, by more than _N_ percent of A.
		_NAME_ is an event as it was spelled, a metric, _elapsed_, or
		_EVENT_/unit. Add @_PLACE_ for a phase, region or symbol. Both may be
		repeated. A gate also fails if its number is missing, unknown or
		_partial_ in any run, or if a run is unfinished.

	*--by* *symbol*|*object*|*process*|*stack*
		What to sum profiles by. The default is *symbol*.

	*--children*
		Count what each row called too. It needs *record -g*.

	*--limit* _N_
		Show the _N_ symbols that changed most. The default is 20. The JSON has
		them all.

	*--format* *text*|*markdown*|*svg*
		*markdown* is for a comment on a pull request. *svg* is a differential
		flame graph, and the default if the name of the *-o* file ends in it.

*delete* _ID_...
	Delete sessions with all their runs.

# THE MACHINE

*info*
	Show the CPUs and PMUs, what works here, and your role.

*list* [*--events* | *--metrics*] [*--names*] [_KIND_] [_PATTERN_]
	List events, metrics and bundles, and whether each works here or why not.
	_KIND_ is *hw*, *sw*, *cache*, *tracepoint*, *pmu*, *metric* or
	*metricgroup*. _PATTERN_ is a glob for the name, or a part of the name,
	topic or description. *--names* searches only names, and prints those that
	work.

*status*
	Show who runs and who waits, which other programs hold counters, and pmud's
	health and cost.

*doctor* [*--report* _FILE_]
	Check the daemon, your rights, limits and the store, and count work whose
	answer is known: 2,000 page faults, and a loop of 20 million instructions.
	Each finding is _ok_, a _warning_ or _failed_, and comes with its remedy.
	The exit status is 1 if one has failed. Without a daemon, or if you are
	denied, it says what it can. The PMU, _pmu_ in the JSON, is:

	_working_
		Instructions were counted to within -1% and +5%, and cycles plausibly.

	_absent_
		The kernel offers none. This is a warning.

	_busy_
		A session or another program has its counters. This is a warning.

	_lying_
		It had counters the whole time and was wrong, three times in a row.

	_unknown_
		It could not be tried.

	*--report* _FILE_
		Also save a description of the machine as JSON, to send with a bug
		report: the processor's model and topology, each PMU's counters and files
		in sysfs, the kernel's version number and perf settings, and the counts of
		the known work. It has no host or user name, process, session or serial
		number. pmud must answer.

*exporter* [*--listen* _ADDRESS_ | *--once*]
	Serve _/metrics_ to Prometheus: each CPU's counts of the always-on sessions
	with their quality and coverage, and pmud's health. It must run as an
	operator, as _pmud-exporter.service_ does. It has no *--json*.

	*--listen* _ADDRESS_
		_HOST_:_PORT_, [_HOST_]:_PORT_, or for loopback just _PORT_. The
		default is 127.0.0.1:9731. With port 0 it picks one, and prints it.

	*--once*
		Print the page, and exit.

	*--profiles*
		Also serve _/debug/pprof/profile?seconds=N_, from the samples of a session
		that has *profile = yes*.

	*--max-cgroup-series* _N_
		How many series the cgroups of one session may have (5000).

*call* _METHOD_ [_JSON_]
	Call a JSON-RPC method and print its result. _JSON_ is an object of params,
	or *-* for stdin. With *--json* an error is printed as JSON too.

# READING THE TABLES

A count without a remark is exact. One that is not known is "-" or a word,
never 0.

_scaled_
	It shared a counter, and is extrapolated from the time that it was counted.

_partial_
	It has a gap, which is listed and not extrapolated.

_not counted_, _unsupported_
	There is no number, and the reason follows.

Clocks are shown in milliseconds. RATE is per second of elapsed time; for a
clock that is a number of CPUs. IN CHILDREN is the part of the count that child
processes made. A plot shows mean rates, from 0 to the highest of them, and is
blank where nothing is known. PEAK is the highest rate of any stored interval,
however short, so it can be above the plot. The phase _(after the last mark)_
is the rest of the run.

# AROUND A COMMAND

Counting begins at the command's exec. It gets its arguments, streams, other
descriptors and signal dispositions as if it had been run directly, and
*PMUD_SESSION* and *PMUD_SOCKET* in its environment. The report goes to stderr.

SIGINT, SIGTERM, SIGHUP and SIGQUIT are passed on to it. If it is still there a
second later, pmuctl stops the run, prints the report, and goes on waiting.

# EXIT STATUS

0 is success, 1 a failure, and 2 a wrong command line. A failed write to the
output is a failure, and so is a run that pmud had to cut short. Ctrl-C is a
normal end.

Around a command the status is the command's, or with *-r* the first that was
not 0. It is 125 if pmuctl failed, 126 if the command could not be run, 127 if
it was not found, and 128+_N_ if signal _N_ ended it.

*compare* exits with 3 if a gate is undecided.

# ENVIRONMENT

*PMUD_SOCKET*
	pmud's socket.

*PMUD_SESSION*
	The session of *mark*, and the one that gets the regions of a program that
	uses *libpmud*(3). pmuctl sets it for a command that it wraps.

*DEBUGINFOD_URLS*
	The servers that *symbolize* and *annotate* may ask for files.

*TMPDIR*
	Where a session file or a package is unpacked while it is read. The default
	is _/tmp_.

*XDG_STATE_HOME*
	*--private* keeps its database in _pmud/pmud.db_ below it. The default is
	_~/.local/state_.

# EXAMPLES

Count a build, ten times:

	pmuctl stat -r 10 --name build -- make -B

Watch each CPU:

	pmuctl stat -a -A -I 1000 -M sched

Get the counts per request from a script:

	pmuctl stat -- sh -c './load 500; pmuctl mark --units 500 requests'++
pmuctl show last

See what an always-on session counted at three in the morning:

	pmuctl show baseline --since 02:50 --until 03:10 --step 1m

Find where a program spends its time, and draw that:

	pmuctl record -g -- ./server --selftest++
pmuctl report last++
pmuctl export last -o report.html

# SEE ALSO

*pmud*(8), *pmud.conf*(5), *perf-list*(1)
