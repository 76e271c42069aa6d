/*
 * Every session, in one SQLite file.
 *
 * All of these are called on the event loop and, but for opening and closing, return at once.
 * Writes take effect in the order given, and a query sees every write that was given before it.
 * A callback runs exactly once, on the loop, and never before its call has returned. Its err is
 * NULL on success. A call owns whatever it is given by a pointer that is not const.
 */
#pragma once

#include "daemon/model/record.h"
#include "daemon/model/series.h"
#include "proto/buffer.h"
#include "proto/error.h"

struct event_base;
struct store;

/* Takes the lock and migrates. Never overwrites a file that is corrupt, foreign or newer. */
int store_open(struct store **ret, struct event_base *loop, const char *path, struct error *err);
/* Writes what is pending and runs all outstanding callbacks first. */
void store_free(struct store *store);

struct retention {
        /* 0: no limit. */
        uint64_t max_age_s;
        uint64_t max_bytes;
};

void store_set_retention(struct store *store, const struct retention *retention);

struct store_health {
        const char *path;
        /* Why the last write failed. Empty while writing works. */
        char problem[256];
        uint64_t file_bytes;
        uint64_t n_sessions;
        /* What waits in memory to be written. */
        uint64_t backlog_bytes;
        /* The backlog is at its limit, so runs must end. Their last writes are still taken. */
        bool exhausted;
};

void store_health(struct store *store, struct store_health *ret);
/* Only whether it is exhausted, without looking at the file. */
bool store_is_exhausted(struct store *store);
/* What a uid's sessions take up, as of the last commit. */
uint64_t store_bytes_of(struct store *store, uid_t uid);
/* Never gives an id that any committed session has had. */
uint64_t store_next_id(struct store *store);

/*
 * A write that returns an error has not been taken, and its callback does not run. Otherwise the
 * callback, which may be NULL, runs once the write is committed or has failed.
 */
typedef void store_written(void *context, const struct error *err);

/* Writes that are dropped if they fail, so that their caller can fail too and change nothing. */

/* Adds a session, or replaces its record. */
int store_put_session(struct store *store, struct record *record, store_written *done,
                      void *context);
int store_delete_session(struct store *store, uint64_t session, store_written *done, void *context);
/* These two borrow the mark or the regions until the callback. */
int store_add_mark(struct store *store, uint64_t session, uint32_t run, const struct mark *mark,
                   size_t n_events, store_written *done, void *context);
/* Replaces those of the same thread and name. */
int store_put_regions(struct store *store, uint64_t session, uint32_t run,
                      const struct region *regions, size_t n_regions, store_written *done,
                      void *context);
/* Adds the run. resume is what store_unfinished() gives back, and may be NULL. */
int store_begin_run(struct store *store, struct result *result, const struct buffer *resume,
                    store_written *done, void *context);

/*
 * Replaces the run's result and resume data, and appends intervals (may be NULL), all or nothing.
 * A result with an ending finishes the run, and is synced to disk before the callback.
 * Unlike those above, it stays in memory if it fails, and is tried again until it succeeds. The
 * callback reports the first attempt.
 */
int store_update_run(struct store *store, struct result *result, struct series *intervals,
                     const struct buffer *resume, store_written *done, void *context);

/* Tries the backlog now. Succeeds once all earlier writes are on disk. */
int store_sync(struct store *store, store_written *done, void *context);

/* Whether a start waits in the queue. It shows in the session's state, but is never written. */
int store_set_queued(struct store *store, uint64_t session, bool queued);

/* A run that the last daemon did not finish. */
struct unfinished_run {
        struct record *record;
        struct result *result;
        struct buffer resume;
};

/* For start-up, and blocks. The runs stay as they are until store_update_run() ends them. */
int store_unfinished(struct store *store, struct unfinished_run **ret, size_t *n_ret,
                     struct error *err);
void unfinished_runs_free(struct unfinished_run *runs, size_t n_runs);

/* The page is NULL after an error. It is freed after the callback, which may steal() from it. */
typedef void store_answered(void *context, const struct error *err, void *page);

/*
 * Gets a query's answer on the reader's thread, before the callback gets it on the loop. Turning a
 * page into text there keeps the loop free.
 */
struct page_writer {
        void (*write)(struct page_writer *writer, void *page);
};

/* Whose sessions a query may see. Others' are not_found, in the same words as absent ones. */
struct viewer {
        uid_t uid;
        bool sees_all;
        /* Only compared, by store_cancel(). */
        const void *caller;
        /* May be NULL. */
        struct page_writer *writer;
};

/* The caller has gone: its queries for pages end early, with an error. */
void store_cancel(struct store *store, const void *caller);

struct session_ref {
        /*
         * 0: by name, the viewer's own newest, or failing that an always-on one if the viewer sees
         * all. If name is NULL too, the viewer's newest of any name.
         */
        uint64_t id;
        const char *name;
        /* 0: the last. A run that does not exist is not_found. */
        uint32_t run;
};

/* How much to load. Each level includes those before it. */
enum detail {
        DETAIL_RECORD,
        DETAIL_RESULT,
        DETAIL_ALL,
};

struct stored_session {
        struct record *record;
        /* Before the first run, one with run 0. */
        struct result *result;
        /* The newest STORE_MAX_RUNS_LISTED, oldest first. */
        struct run_summary *runs;
        size_t n_runs;
        /* Of the run asked for. */
        struct mark *marks;
        size_t n_marks;
        struct region *regions;
        size_t n_regions;
};

enum {
        STORE_MAX_RUNS_LISTED = 10000
};

/* Gives a stored_session. It never waits behind a long query. */
int store_load(struct store *store, struct viewer viewer, const struct session_ref *ref,
               enum detail detail, store_answered *done, void *context);

struct list_query {
        const char *name;
        /* A session must have them all. */
        const struct label *labels;
        size_t n_labels;
        bool by_uid;
        uid_t uid;
        bool by_state;
        enum state state;
        /* Sessions that were staged or running at some time in this span. 0: open-ended. */
        int64_t since_us;
        int64_t until_us;
        /* The last page's next, or 0. */
        uint64_t cursor;
        size_t limit;
};

struct list_entry {
        /* Without encodings. */
        struct record *record;
        /* Its run is 0 if there has been none. */
        struct run_summary last_run;
};

/* Newest first. */
struct list_page {
        struct list_entry *entries;
        size_t n_entries;
        /* 0 on the last page. */
        uint64_t next;
};

/* Gives a list_page. */
int store_list(struct store *store, struct viewer viewer, const struct list_query *query,
               store_answered *done, void *context);

struct series_query {
        /* Intervals that end after from_ns, and no later than to_ns (0: the end of the run). */
        uint64_t from_ns;
        uint64_t to_ns;
        /* Merges the intervals that begin within the same multiple of this. 0: none. */
        uint64_t step_ns;
        /* Merges each event's rows too, so that the page's result has one row and no CPUs. */
        bool without_cpus;
        bool with_cgroups;
        bool with_peaks;
        uint64_t cursor;
        /* A page may be shorter, so that it holds no more than STORE_MAX_PAGE_CELLS. */
        size_t limit;
};

enum {
        STORE_MAX_PAGE_CELLS = 20000
};

struct series_page {
        /* The run, for the layout of the grids. */
        struct result *result;
        struct series *intervals;
        /* One for each interval, if they were asked for and the run has them. */
        struct cgroup_interval *cgroups;
        /* If wanted: for each of the intervals, each event's and then each metric's. */
        struct peak *peaks;
        /* Retention has removed the intervals up to here. */
        uint64_t trimmed_ns;
        uint64_t next;
};

/* Gives a series_page. */
int store_series(struct store *store, struct viewer viewer, const struct session_ref *ref,
                 const struct series_query *query, store_answered *done, void *context);
