libpmud(3)

# NAME

libpmud - read performance counters in process, and call pmud

# SYNOPSIS

*#include <pmud.h>*

*cc* _program.c_ *$(pkg-config --cflags --libs libpmud)*

# DESCRIPTION

libpmud gives a program's threads their own counters from *pmud*(8), and is a
client for all of that daemon's JSON-RPC. _pmud.h_ has the exact types.

A function that can fail returns 0 or a negative errno. If its last argument,
_error_, is not NULL, a failure stores an error there, which the caller frees.
The library never prints, aborts or raises SIGPIPE. It starts no thread, and its
descriptors are close-on-exec.

An options struct begins with _size_. Set that to its sizeof, and unused fields
to 0. A field that the installed library does not know must be 0.

*pmud_version*()
	The library's version, such as "1.2.3".

# SESSIONS

A session, a thread or a region is NULL if opening it failed, and every function
takes that: those that return a code fail with *-ECONNREFUSED*, and the others
do nothing.

*pmud_self_open*(_ret_, _options_, _error_)
	Stages and starts a session with a *self* target, which ends with the
	process. Any number of threads may use it at once. The options are:

	_socket_: by default, *pmud_default_socket*().

	_events_: a list in perf's syntax. They come after those of _config_.

	_name_: by which *pmuctl*(1) finds the session.

	_config_: the JSON text of an object with any fields of a session's config
	but *target* and *attached*.

	_timeout_ms_: for each exchange with the daemon, by default 2000.

	_wait_ms_: how long to queue if the counters are taken.

*pmud_self_flush*(_self_, _error_)
	Stores the regions of all threads, which may be in them meanwhile. What it
	cannot store is kept for the next time. It connects again if the daemon has
	been restarted.

*pmud_self_close*(_self_, _error_)
	Flushes, stops the session, and frees _self_ and the caller's thread, even
	if it fails. Other threads may go on using theirs. *exit*(3) does not flush.

*pmud_self_session*(_self_)
	The session's id.

*pmud_self_n_events*(_self_), *pmud_self_event*(_self_, _event_)
	The events, by the index that other functions take. Each has a _name_, the
	_unit_ of its count times _scale_, and a _reason_ if it is unsupported.

# THREADS AND READS

*pmud_thread_open*(_ret_, _self_, _error_)
	Gives the calling thread its counters, counting from 0. A thread that asks
	again gets the same object.

*pmud_thread_close*(_thread_, _error_)
	Flushes and frees the caller's own. The thread's exit does the same. The
	session's totals count the thread until it exits.

*pmud_thread_start*(_thread_), *pmud_thread_stop*(_thread_), *pmud_thread_clear*(_thread_)
	Change what reads give, by moving the library's baseline. Regions,
	notifications and the session's totals go on regardless. Only the counted
	thread may call them, and nothing may read meanwhile.

*pmud_read*(_thread_, _counts_, _n_counts_, _ret_time_ns_)
	Reads every event, and CLOCK_MONOTONIC unless _ret_time_ns_ is NULL. It
	fails with *-ENOBUFS* if there are more events than _n_counts_.

	A count's _raw_ is not extrapolated, and covers _running_ns_ of
	_enabled_ns_. Where the kernel offers no clock, as in many virtual machines,
	the times of an exact count may lag. Its _method_ is *PMUD_METHOD_DIRECT*
	if it was read without a system call, and else *PMUD_METHOD_SYSCALL*.

*pmud_read_raw*(_thread_, _event_, _ret_)
	The cheapest read of one raw count. It returns the quality, so 0 means
	exact, or a negative errno.

*pmud_count_estimate*(_count_)
	The raw count, extrapolated if it is scaled.

Reads are safe in a signal handler and on other threads. A _quality_ is one of:

*PMUD_QUALITY_EXACT*
	It counted the whole time.

*PMUD_QUALITY_SCALED*
	It shared a counter, by multiplexing or rotation.

*PMUD_QUALITY_PARTIAL*
	It may have a gap: the run has ended, a breakpoint has been armed, or the
	thread ran on a type of core that lacks the event.

*PMUD_QUALITY_NOT_COUNTED*, *PMUD_QUALITY_UNSUPPORTED*
	The count is unknown.

# REGIONS

*pmud_region_get*(_ret_, _thread_, _name_, _error_)
	The calling thread's region of that name, which is 1 to 255 bytes of UTF-8.
	It locks and allocates, so keep the result. It lasts as long as _thread_.

*pmud_region_begin*(_region_), *pmud_region_end*(_region_, _units_)
	Add one call, its _units_ of work and its counts to the region, with no
	lock, allocation or call to the daemon. Regions may nest and overlap, and
	each includes what is inside it. A recursive call adds its units, and is
	not counted twice. An end without a begin does nothing, and neither does a
	call on another thread. They are not for signal handlers.

# OVERFLOWS

These need an event that has a *period* in the config, that is not rotated, and
that counts on one PMU. Any thread may call them, one at a time for each event.

*pmud_overflow_notify*(_thread_, _event_, _options_, _error_)
	Begins a new period, with these options in place of the earlier ones:

	_period_: overflow every so many events, by default as before.

	_every_: notify every so many overflows, by default at each.

	_limit_: as for *pmud_overflow_arm*(), by default none.

	_signal_: by default none. Real-time signals are queued, and others merge.

	_tid_: the thread that gets the signal, by default the counted one.

*pmud_overflow_fd*(_thread_, _event_)
	A descriptor that stays the library's, and is a signal's _si_fd_. After one
	or more notifications, it polls POLLIN once. Do not read it.

*pmud_overflow_set_period*(_thread_, _event_, _period_)
	Changes the period, and keeps what is left of a limit.

*pmud_overflow_arm*(_thread_, _event_, _n_)
	Stops notifying after _n_ more. A breakpoint then stops counting too, so its
	counts are partial from now on: list it a second time for an exact total.

*pmud_overflow_resume*(_thread_, _event_)
	Counts and notifies again, without a limit.

The last three begin a new period, and are safe in a signal handler. Recent
kernels revive a breakpoint that has used up its limit only while its thread is
running, so arm or resume a breakpoint on that thread.

# FORK AND EXEC

In a forked child the session stays the parent's. Reads give the counts of the
parent's thread, regions do nothing, closing only frees, and other calls fail
with *-EBADFD*. The child may open a session of its own. Only one of the two
processes may use a connection, and the other may free it.

An exec ends the session. Close the thread first if it gets signals: one that is
pending would reach the new program.

# CALLING THE DAEMON

A connection or a message may be used by one thread at a time. A _timeout_ms_ of
*PMUD_FOREVER* has no limit, and one of 0 does what can be done without waiting.

*pmud_default_socket*()
	*$PMUD_SOCKET*, or else _/run/pmud/pmud.sock_. Setuid programs ignore the
	variable.

*pmud_connect*(_ret_, _path_, _timeout_ms_, _error_), *pmud_connection_free*(_connection_)
	_path_ may be NULL. Freeing stops the connection's attached sessions.

*pmud_call*(_connection_, _method_, _params_, _timeout_ms_, _ret_, _error_)
	Calls a method and waits for its reply. _params_ is the JSON text of an
	object, or NULL. _ret_ may be NULL. After a timeout the call may still take
	effect.

*pmud_send*(_connection_, _method_, _params_, _timeout_ms_, _ret_id_, _error_)
	The first half of a call.

*pmud_receive_reply*(_connection_, _id_, _timeout_ms_, _ret_, _error_), *pmud_discard_reply*(_connection_, _id_)
	The second half. Replies may be taken in any order, and again after a
	timeout.

*pmud_receive_notification*(_connection_, _timeout_ms_, _ret_, _error_)
	The oldest notification. Those that arrive during other calls are kept.

*pmud_connection_fd*(_connection_), *pmud_connection_has_pending*(_connection_)
	For an event loop: poll for POLLIN, and receive with a timeout of 0 until
	nothing is pending.

*pmud_message_json*(_message_), *pmud_message_method*(_message_)
	A reply's result or a notification's params, as JSON text; and a
	notification's method.

*pmud_message_n_fds*(_message_), *pmud_message_take_fd*(_message_, _index_)
	The descriptors that came with a reply. One that is taken is the caller's.

*pmud_message_free*(_message_)
	Also closes the descriptors that were not taken.

# ERRORS

*pmud_error_message*(_error_), *pmud_error_hint*(_error_)
	The cause; and what would help, or NULL.

*pmud_error_data*(_error_)
	The daemon's *error.data* as JSON text, or NULL.

*pmud_error_kind*(_error_), *pmud_error_free*(_error_)
	The kind is one of those below. Later versions may add more.

[[ *Kind*
:< *Code*
|  invalid_params, unknown_method
:  -EINVAL
|  bad_state
:  -EBADFD
|  busy
:  -EBUSY
|  denied
:  -EACCES
|  not_found
:  -ENOENT
|  unsupported
:  -EOPNOTSUPP
|  limit
:  -EDQUOT
|  storage
:  -EIO
|  no_daemon
:  -ECONNREFUSED
|  disconnected
:  -ECONNRESET
|  timeout
:  -ETIMEDOUT
|  protocol
:  -EPROTO
|  internal
:  any other

# NOTES

A descriptor that has been handed over cannot be taken back. The daemon turns
the counters off when the run ends, but a program can turn them on again.

# SEE ALSO

*pmud*(8), *pmuctl*(1), *perf_event_open*(2)
