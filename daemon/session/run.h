/*
 * One run of a session, from the start call until its result is stored.
 *
 * launch.c takes it as far as counting, drain.c keeps its schedule and counts.c its result,
 * survey.c follows its CPUs and threads, and run.c ends it. Whatever ends it, and however far it
 * got, it leaves by one way: work in flight returns, the counters are closed, the result is stored,
 * and callers are answered. That last step always comes from the loop, so no caller of these finds
 * the run gone.
 */
#pragma once

#include "daemon/base/beacon.h"
#include "daemon/count/attach.h"
#include "daemon/run/accumulator.h"
#include "daemon/session/counter_set.h"
#include "daemon/session/operation.h"
#include "daemon/session/prepare.h"

struct event;

enum run_phase {
        RUN_PREPARING,
        RUN_QUEUED,
        RUN_OPENING,
        RUN_COUNTING,
        /* Its counters are off, but could not yet be read for the last time. */
        RUN_STOPPING,
        RUN_OVER,
};

/* On the monotonic clock. */
struct schedule {
        uint64_t drain_ns;
        /* When to check on the target and write to the store. */
        uint64_t watch_ns;
        uint64_t turn_ns;
        uint64_t survey_ns;
        uint64_t end_ns;
};

struct run {
        struct manager *manager;
        struct session *session;
        const struct config *config;
        uint32_t number;
        enum run_phase phase;
        struct timer timer;
        struct job job;
        /* Jobs and writes that will call back. */
        size_t n_pending;

        /* Who started it. The client is NULL once that has hung up. */
        struct client *client;
        struct peer peer;
        enum role role;
        /* The start call, until it is answered. */
        struct operation *starter;
        /* Calls of stop and wait. */
        struct operation_list waiters;
        /* Why it did not start, or why its result was not stored. */
        struct error error;

        struct plan *plan;
        struct process *process;
        struct event *exit_event;
        struct event *exec_event;
        struct reservation reservation;
        /* 0: it does not queue. */
        uint64_t wait_until_ns;
        int64_t queued_at_us;
        uint64_t drains_per_hour;

        struct counter_set *set;
        /* What its opening job has made. */
        struct counters *opened;
        struct error open_error;
        bool asked_keeper;
        enum attachment attachment;
        uint64_t cpu_base_ns;
        /* NULL unless it records samples. */
        struct recording *recording;
        /* Tells threads that hold its counters that they count. NULL until one is handed some. */
        struct beacon *beacon;

        uint64_t start_ns;
        /* What its deadlines count from. */
        uint64_t origin_ns;
        struct schedule schedule;
        struct result *result;
        struct accumulator accumulator;
        /* Those that the store does not have yet. */
        struct series *intervals;
        /* These two count from the start. */
        uint64_t interval_from_ns;
        uint64_t phase_from_ns;
        size_t n_marks;
        bool paused;
        bool has_paused;
        /* The kernel has stopped counting the target, or some of it was never counted. */
        bool blind;
        enum gap_cause blind_cause;
        /* Up to here, from the start, that is known not to be so. */
        uint64_t sighted_ns;

        /* It has counted in this daemon, and has counters until it lets go. */
        bool counted;
        /* The store has the run, so it has a result however it ends. */
        bool recorded;
        /* It is left counting for the next daemon. */
        bool handed_over;
        bool released;
        /* When its threads' names were last read. */
        uint64_t labelled_ns;
};

/* run.c */

/* It becomes the session's run. NULL without memory. */
struct run *run_new(struct session *session, uint32_t number);
uint64_t config_drains_per_hour(const struct config *config);
/* The reservation borrows from all three. process may be NULL. */
void reservation_describe(struct reservation *reservation, const struct config *config,
                          const struct plan *plan, const struct process *process);
enum state run_state(const struct run *run);
bool run_is_at_rest(const struct run *run);
bool run_could_survive(const struct run *run);
bool run_survives(const struct run *run);
/* Has it end when its process does, and keep up with that one's execs. */
int run_watch_process(struct run *run);

/* Pauses or resumes it, as its reservation says. */
void run_follow_reservation(struct run *run);
void run_end(struct run *run, enum ending ending);
/* Ends one that has not been recorded. Its start fails with err. */
void run_abort(struct run *run, const struct error *err);
/* Sends it on its way out as it is, with no last reading. */
void run_conclude(struct run *run);
/* Ends it if it is no longer wanted: its client is gone, or the daemon is going. Says if so. */
bool run_end_if_unwanted(struct run *run);
/* One that n_pending counted has called back. The run may be gone after this. */
void run_release(struct run *run);

/* launch.c */

void run_launch(struct run *run);
/* The arbiter has let it in. */
void run_open(struct run *run);

/* drain.c */

/* Sets the deadlines from start_ns, and the timer. */
void run_schedule(struct run *run);

/* counts.c */

/* Makes the result and the accumulator of a new run. */
int run_lay_out(struct run *run);
/* Takes a read that another run has made since the deadline, if any. False if none succeeds. */
bool run_update_to(struct run *run, uint64_t deadline_ns);
/* Brings the result up to now, if the counters can be read. */
void run_update(struct run *run);
/* Brings it up to when the counters stopped, with readings that the caller has taken. */
void run_fold(struct run *run, uint64_t until_ns, bool last);
/* Closes the current interval. */
void run_cut_interval(struct run *run);
/* Gives the store all that it does not have. done may be NULL. */
int run_checkpoint(struct run *run, store_written *done);
/* Looks for signs that the counts leave something out. */
void run_check_sight(struct run *run);
/* Fills in what only a reader of the result needs. */
const struct result *run_report(struct run *run);

/* survey.c */

/* Looks for CPUs or threads that have come or gone, if there is cause to. */
void run_survey(struct run *run);
/* When to look sooner than at the next watch, or NEVER. */
uint64_t run_next_survey_ns(const struct run *run, uint64_t now_ns);
/* Opens the rows of the threads that are there at the start. Blocks. */
int run_open_thread_rows(struct run *run, struct counters *counters, struct error *err);
int run_add_thread_rows(struct run *run);
void run_report_threads(struct run *run, bool relabel);

/* recover.c */

void run_save(struct run *run, struct buffer *out);

/* holders.c */

/* Those in the reservation's way, or with NULL all. The caller frees the array. */
int holders_gather(struct manager *manager, const struct peer *peer, enum role role,
                   const struct reservation *reservation, struct holder **ret, size_t *n_ret);
/* Words the `busy` error. */
void holders_explain(const struct holder *holders, size_t n_holders, bool waited,
                     struct error *err);

/* always_on.c */

void always_on_notice_end(struct manager *manager, const struct session *session,
                          enum ending ending);
void always_on_free(struct always_on *always_on);

/* control.c */

/* Answers the run's waiters, or only those of one client. err is for calls of stop. */
void run_answer_waiters(struct run *run, const struct client *client, const struct error *err);
