#include "tests/unit/store/rig.h"

#include <event2/event.h>
#include <ftw.h>
#include <stdio.h>

int rig_setup(void **state)
{
        struct rig *rig = *state = calloc(1, sizeof(*rig));

        strcpy(rig->directory, "/tmp/pmud-store-XXXXXX");
        assert_non_null(mkdtemp(rig->directory));
        /* With what a URI would take for syntax. */
        snprintf(rig->path, sizeof(rig->path), "%s/pmud?%%41#.db", rig->directory);
        rig->loop = event_base_new();
        rig_reopen(rig);
        return 0;
}

static void forget_loaded(struct stored_session *loaded)
{
        record_free(loaded->record);
        result_free(loaded->result);
        free(loaded->runs);
        marks_free(loaded->marks, loaded->n_marks);
        regions_free(loaded->regions, loaded->n_regions);
}

static void forget_listed(struct list_page *listed)
{
        for (size_t i = 0; i < listed->n_entries; i++)
                record_free(listed->entries[i].record);
        free(listed->entries);
}

static void forget_paged(struct series_page *paged)
{
        result_free(paged->result);
        series_free(paged->intervals);
        free(paged->peaks);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
        return remove(path);
}

int rig_teardown(void **state)
{
        CLEANUP(free) struct rig *rig = *state;

        rig_close(rig);
        event_base_free(rig->loop);
        forget_loaded(&rig->loaded);
        forget_listed(&rig->listed);
        forget_paged(&rig->paged);
        return nftw(rig->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void rig_close(struct rig *rig)
{
        store_free(rig->store);
        rig->store = NULL;
}

void rig_reopen(struct rig *rig)
{
        struct error err = { 0 };

        rig_close(rig);
        if (store_open(&rig->store, rig->loop, rig->path, &err) < 0)
                fail_msg("%s", err.message);
}

struct store_health rig_health(struct rig *rig)
{
        struct store_health health;

        store_health(rig->store, &health);
        return health;
}

void rig_written(void *context, const struct error *err)
{
        struct rig *rig = context;

        rig->answered = true;
        rig->error = err ? *err : (struct error){ 0 };
}

enum error_kind rig_wait(struct rig *rig, int submitted)
{
        assert_int_equal(submitted, 0);
        assert_false(rig->answered);
        while (!rig->answered)
                event_base_loop(rig->loop, EVLOOP_ONCE);
        rig->answered = false;
        return rig->error.kind;
}

enum error_kind rig_sync(struct rig *rig)
{
        return rig_wait(rig, store_sync(rig->store, rig_written, rig));
}

static void on_loaded(void *context, const struct error *err, void *page)
{
        struct stored_session *answer = page;
        struct rig *rig = context;

        rig_written(rig, err);
        if (err)
                return;
        forget_loaded(&rig->loaded);
        rig->loaded = *answer;
        *answer = (struct stored_session){ 0 };
}

static void on_listed(void *context, const struct error *err, void *page)
{
        struct list_page *answer = page;
        struct rig *rig = context;

        rig_written(rig, err);
        if (err)
                return;
        forget_listed(&rig->listed);
        rig->listed = *answer;
        *answer = (struct list_page){ 0 };
}

static void on_paged(void *context, const struct error *err, void *page)
{
        struct series_page *answer = page;
        struct rig *rig = context;

        rig_written(rig, err);
        if (err)
                return;
        forget_paged(&rig->paged);
        rig->paged = *answer;
        *answer = (struct series_page){ 0 };
}

enum error_kind rig_find(struct rig *rig, struct viewer viewer, struct session_ref ref)
{
        return rig_wait(rig, store_load(rig->store, viewer, &ref, DETAIL_ALL, on_loaded, rig));
}

enum error_kind rig_load(struct rig *rig, uint64_t session)
{
        return rig_find(rig, EVERYONE, (struct session_ref){ .id = session });
}

enum error_kind rig_list(struct rig *rig, struct viewer viewer, struct list_query query)
{
        return rig_wait(rig, store_list(rig->store, viewer, &query, on_listed, rig));
}

enum error_kind rig_series(struct rig *rig, uint64_t session, struct series_query query)
{
        struct session_ref ref = { .id = session };

        return rig_wait(rig, store_series(rig->store, EVERYONE, &ref, &query, on_paged, rig));
}

struct record *rig_record(struct rig *rig, uid_t uid, const char *name)
{
        struct record *record = calloc(1, sizeof(*record));

        record->session = store_next_id(rig->store);
        record->uid = uid;
        record->created_at_us = wall_clock_us();
        string_set(&record->name, name);
        string_set(&record->config, "{}");
        return record;
}

uint64_t rig_stage(struct rig *rig, uid_t uid, const char *name)
{
        struct record *record = rig_record(rig, uid, name);
        uint64_t session = record->session;

        assert_int_equal(rig_write(rig, store_put_session, record), ERROR_NONE);
        return session;
}

struct simulated rig_begin(struct rig *rig, size_t n_cpus, uint64_t interval_ns)
{
        struct simulated run = simulated_new(rig_stage(rig, RIG_UID, NULL), n_cpus, interval_ns);

        assert_int_equal(rig_write(rig, store_begin_run, result_copy(run.result), NULL),
                         ERROR_NONE);
        return run;
}

void rig_update(struct rig *rig, struct simulated *run, size_t n_updates, size_t n_intervals_each)
{
        while (n_updates-- > 0) {
                struct series *intervals = simulated_next(run, n_intervals_each);

                assert_int_equal(store_update_run(rig->store, result_copy(run->result), intervals,
                                                  NULL, NULL, NULL),
                                 0);
        }
}

enum error_kind rig_finish(struct rig *rig, struct simulated *run)
{
        run->result->ending = ENDING_STOPPED;
        return rig_write(rig, store_update_run, result_copy(run->result), NULL, NULL);
}

uint64_t rig_add_finished(struct rig *rig, size_t n_intervals, int64_t ago_s)
{
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 2, NS_PER_S);

        run.result->started_at_us -= ago_s * 1000000;
        rig_update(rig, &run, 1, n_intervals);
        assert_int_equal(rig_finish(rig, &run), ERROR_NONE);
        return run.result->session;
}

size_t rig_assert_series_sums_to(struct rig *rig, const struct result *result,
                                 struct series_query query)
{
        CLEANUP(result_free)
        struct result *sum = result_new(result->n_events, result->cpus, result->n_rows);
        size_t n_intervals = 0;

        do {
                assert_int_equal(rig_series(rig, result->session, query), ERROR_NONE);
                const struct series *page = rig->paged.intervals;

                for (size_t i = 0; i < page->n_intervals; i++) {
                        assert_int_equal(series_begin_ns(page, i), sum->elapsed_ns);
                        sum->elapsed_ns = page->end_ns[i];
                        for (size_t cell = 0; cell < page->n_cells; cell++)
                                count_extend(&sum->totals[cell], &series_grid(page, i)[cell]);
                }
                n_intervals += page->n_intervals;
                query.cursor = rig->paged.next;
        } while (query.cursor != 0);

        assert_int_equal(sum->elapsed_ns, result->elapsed_ns);
        assert_counts_equal(sum->totals, result->totals, result->n_events * result->n_rows);
        return n_intervals;
}

sqlite3 *rig_connect(struct rig *rig)
{
        sqlite3 *other;

        assert_int_equal(sqlite3_open(rig->path, &other), SQLITE_OK);
        sqlite3_busy_timeout(other, 60000);
        return other;
}

static int on_row(void *number, int n_columns, char **values, char **names)
{
        *(int64_t *)number = values[0] ? strtoll(values[0], NULL, 10) : 0;
        return 0;
}

int64_t rig_sql(struct rig *rig, const char *sql)
{
        sqlite3 *other = rig_connect(rig);
        int64_t number = 0;

        if (sqlite3_exec(other, sql, on_row, &number, NULL) != SQLITE_OK)
                fail_msg("%s: %s", sql, sqlite3_errmsg(other));
        sqlite3_close(other);
        return number;
}
