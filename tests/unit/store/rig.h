/* A store in a directory of its own, with calls that wait for their answers. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/store.h"
#include "tests/unit/eventually.h"
#include "tests/unit/store/simulated.h"

enum {
        RIG_UID = 1000
};

#define EVERYONE ((struct viewer){ .uid = RIG_UID, .sees_all = true })

struct rig {
        char directory[64];
        char path[96];
        struct event_base *loop;
        struct store *store;

        /* What the last call answered. Each lasts until the next of its kind. */
        bool answered;
        struct error error;
        struct stored_session loaded;
        struct list_page listed;
        struct series_page paged;
};

int rig_setup(void **state);
int rig_teardown(void **state);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

void rig_close(struct rig *rig);
void rig_reopen(struct rig *rig);
struct store_health rig_health(struct rig *rig);

/* rig_wait(rig, store_sync(rig->store, rig_written, rig)) gives the kind of its error. */
store_written rig_written;
enum error_kind rig_wait(struct rig *rig, int submitted);
#define rig_write(rig, call, ...) rig_wait(rig, call((rig)->store, __VA_ARGS__, rig_written, rig))
enum error_kind rig_sync(struct rig *rig);

enum error_kind rig_find(struct rig *rig, struct viewer viewer, struct session_ref ref);
enum error_kind rig_load(struct rig *rig, uint64_t session);
enum error_kind rig_list(struct rig *rig, struct viewer viewer, struct list_query query);
enum error_kind rig_series(struct rig *rig, uint64_t session, struct series_query query);

/* With the next id. */
struct record *rig_record(struct rig *rig, uid_t uid, const char *name);
uint64_t rig_stage(struct rig *rig, uid_t uid, const char *name);
struct simulated rig_begin(struct rig *rig, size_t n_cpus, uint64_t interval_ns);
/* As a daemon does each second: without a callback. */
void rig_update(struct rig *rig, struct simulated *run, size_t n_updates, size_t n_intervals_each);
enum error_kind rig_finish(struct rig *rig, struct simulated *run);
/* A whole session of one-second intervals, whose run began this long ago. */
uint64_t rig_add_finished(struct rig *rig, size_t n_intervals, int64_t ago_s);

/* Follows the pages, and gives the number of intervals. */
size_t rig_assert_series_sums_to(struct rig *rig, const struct result *result,
                                 struct series_query query);

/* Another program's connection. */
sqlite3 *rig_connect(struct rig *rig);
/* Runs SQL on one, and gives the last number that it selects. */
int64_t rig_sql(struct rig *rig, const char *sql);
