pmud.conf(5)

# NAME

pmud.conf - settings of the performance counter daemon

# SYNOPSIS

_/etc/pmud/pmud.conf_

# DESCRIPTION

*pmud*(8) reads this file when it starts and on *SIGHUP*. It need not exist.
*pmud --check-config* checks it, and gives the line of the first error.

The file is UTF-8 text of *[section]* headings and _key_ *=* _value_ lines. A
*#* or *;* at the start of a line or after a space begins a comment. Line ends,
a byte order mark, indentation and the letter case of sections, keys and units
make no difference. Names of users, groups and sessions keep their case.

A key whose value is a list may be repeated, and its lists are joined. Any other
key may be given once. A line has at most 16 KiB, and the file 1 MiB.

A _size_ is a whole number of bytes, or of *K*, *M*, *G* or *T*, which are
powers of 1024. A _time_ is a whole number of *s*, *min*, *h*, *d*, *w*,
*months* (31 days) or *y* (366 days). For every limit, *0* or *none* lifts it.

# [access]

Each key lists user names, uids and *@*_groups_, separated by spaces or commas.
A name that does not exist is an error, except for the two default groups.
Whoever is in neither list is denied. A reload applies to open connections too.

*users* = @pmu
	May measure their own processes, and see their own sessions.

*operators* = @pmu-admin
	May do anything. Root and the daemon's own uid are always operators.

# [limits]

Each holds for one uid. A call that would pass one fails with *limit*, and names
the key.

*connections* = 2048
	Open connections.

*sessions* = 512
	Sessions that are queued, running or paused at once.

*descriptors* = 65536
	Open counters.

*drains_per_second* = 20000
	Periodic readings, summed over its sessions.

*stored_bytes* = 8G
	The _size_ of all that its sessions have stored.

*run_bytes* = 1G
	The _size_ of the samples that a single run may store.

# [sampling]

*stack_copies* = yes
	Whether samples may carry a thread's registers and the top of its stack,
	which is how programs without frame pointers are unwound. Only a sandbox
	reads them, and they are never stored. With *no*, the privileged helper
	refuses such events, and *pmuctl record -g* follows frame pointers. A reload
	can turn it off for the runs to come; turning it on again takes a restart.

# [events]

*tables* = /usr/share/pmud/events
	The directory of the processor makers' events and metrics, as an absolute
	path. It may also be a kernel tree. The default is under pmud's prefix,
	where *pmud-install-tables*(8) puts them.

# [retention]

The oldest data is removed first, also from a session that is still running.

*max_age* = 90d
	The _time_ for which results are kept.

*max_size* = 2G
	The _size_ of the database. At least 64K.

# [session NAME]

A session that is always on. It has the *background* claim, so it pauses while
another session needs its counters. A reload leaves it running unless its
settings have changed. There may be 256.

*events* = _list_
	Events in perf's syntax, separated by commas or spaces. Without *events* and
	*metrics*, it counts the default events.

*metrics* = _list_
	Names of metrics or bundles.

*auto_metrics* = no
	Whether to report the obvious metrics of its events too.

*detail* = 0
	From 1 to 3, adds the cache events of *pmuctl stat -d* to *-ddd*.

*cpus* = all
	The CPUs to count on, such as _0-3,8_.

*cgroup* = _path_
	Instead of *cpus*: a path below the cgroup v2 mount, or a systemd unit.
	A pattern, such as _system.slice/\*_, also gives a row for each match.

*per_cgroup* = no
	Give a row for each cgroup below the target.

*depth* = 2
	How many levels of cgroups have rows. For a pattern the default is 1.

*max_cgroups* = 256
	How many cgroups are counted at once.

*interval_ms* = 1000
	How often the counters are read and stored.

*profile* = no
	Also sample the target at a low rate, with stacks and cgroups, so that
	*pmuctl explain* can say who caused a spike.

*profile_hz* = 49
	The profile's samples a second on a busy CPU, up to 999.

*keep* = _time_
	How long the profile's samples stay, such as _7d_. By default, and around a
	trigger's firing, they stay as long as the counts.

*fit* = multiplex
	What to do when the events do not fit: *multiplex*, *rotate* or *exact*.

*slice_ms* = 100
	Each group's turn under *rotate*.

*labels* = _list_
	_KEY_*=*_VALUE_ pairs, separated by commas.

*command* = _text_
	What to record as the measured command.

*claim* = background
	It can have no other value.

# [trigger NAME]

Starts a recording with stacks when a session's counts meet a condition. The
recording is a new session on the same target, with the label *trigger=*_NAME_.
There may be 64.

*session* = _name_
	The *[session]* to watch.

*when* = _formula_
	The condition, over that session's events and metrics, such as
	_[page-faults] / seconds > 50000_. It is checked at each interval, and is
	false if one of its counts is partial or unknown.

*for* = 1
	For how many intervals in a row it must hold.

*record* = _event_
	What to sample. By default _cycles_, or else _cpu-clock_.

*frequency* = 1999
	Samples a second.

*duration* = 2s
	How long to record, in *ms*, *s*, *m* or *h*.

*cooldown* = 10m
	The least time between two firings.

*max_per_day* = 24
	How often it may fire in any 24 hours.

# FILES

_/etc/pmud/metrics.d/\*.json_
	More metrics. The directory is looked for beside the file that is read.

# EXAMPLE

```
[access]
users = @pmu @developers

[retention]
max_age = 30d

[session machine]
events = cycles, instructions, context-switches
interval_ms = 10000
labels = rack=12
```

# SEE ALSO

*pmud*(8), *pmuctl*(1)
