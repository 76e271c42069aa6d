pmud(8)

# NAME

pmud - the daemon that owns a machine's performance counters

# SYNOPSIS

*pmud* [*--socket* _PATH_] [*--database* _PATH_] [*--config* _PATH_]

*pmud* *--check-config* [*--config* _PATH_]

*pmud* [*--tables* _DIR_] [*--cpuid* _ID_] [*--sysfs* _DIR_] *--explain* _NAME_...

# DESCRIPTION

*pmud* takes requests for measurements, decides who runs when, reads the
counters and stores every result. Clients speak JSON-RPC 2.0 to it on a Unix
socket. *pmuctl*(1) is one of them.

It stays in the foreground, and logs to the journal or to standard error. It
hands its capabilities to a small helper process and keeps none. So even when
root starts it, its files must be within reach without privileges.

# OPTIONS

*--socket* _PATH_
	Where to listen, unless it is handed a socket. The default is
	_/run/pmud/pmud.sock_. The socket has mode 0666, because access is decided
	by the caller's credentials. A socket on which nobody listens is replaced.
	Anything else at _PATH_ is an error.

*--database* _PATH_
	Where to keep results. The default is _/var/lib/pmud/pmud.db_.

*--config* _PATH_
	The settings, see *pmud.conf*(5). The default is _/etc/pmud/pmud.conf_,
	which may be absent. A file that is named here must exist.

*--tables* _DIR_
	The vendor tables, in place of those that the settings name. See
	*pmud-install-tables*(8).

*--explain* _NAME_...
	Print a line of JSON for each name, and exit: *name*, and an event's
	*encodings*, a metric's *events*, or an *error*. It opens no counter and
	needs no privilege. The exit status is 1 if any line is an error.

*--cpuid* _ID_, *--sysfs* _DIR_
	Explain for another machine. _ID_ is as the tables' mapfiles match it, such
	as *GenuineIntel-6-8F-4* or an Arm MIDR. _DIR_ stands for _/sys_.

*--check-config*
	Check the settings, with the names of their users and events, and exit.

*--session-file*
	Give up all capabilities, and serve only the session file on stdin, from a
	temporary store in *TMPDIR*. *pmuctl*(1) does this when it is given a file.

*--help*, *--version*
	Print that, and exit.

# SIGNALS

*SIGHUP*
	Read the settings again. If they have an error, it is logged and the old
	ones stay.

*SIGTERM*, *SIGINT*
	End the runs and store their results, answer the calls under way, and exit.
	Clients have one second to read their answers. Under systemd, runs whose
	counters are in its descriptor store are left counting for the next daemon.

# ENVIRONMENT

*LISTEN_FDS*, *LISTEN_PID*, *LISTEN_FDNAMES*
	Inherited descriptors, see *sd_listen_fds*(3). Sockets are listened on. The
	others are counters that the last daemon kept.

*NOTIFY_SOCKET*, *WATCHDOG_USEC*
	Where to report readiness, and how often to feed the watchdog, see
	*sd_notify*(3).

*FDSTORE*
	How many descriptors systemd will keep. Without it no run outlives the
	daemon.

# EXIT STATUS

0 after a signal to stop or a passed check, 1 after a failure, and 2 for wrong
usage.

If the helper dies, runs go on but none can start. With *NOTIFY_SOCKET* set,
*pmud* then exits with 1 as soon as that ends no run, so that it is restarted.

# EXAMPLE

Ask the service who holds the counters:

```
echo '{"jsonrpc":"2.0","id":1,"method":"pmu.status"}' |
    socat -t 60 - UNIX:/run/pmud/pmud.sock
```

# SEE ALSO

*pmuctl*(1), *pmud.conf*(5), *perf_event_open*(2)
