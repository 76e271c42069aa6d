/* The writes that begin, update and end a run. */

#include "daemon/store/tables/intervals.h"
#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

struct update {
        struct write write;
        struct result *result;
        struct buffer resume;
        /* The intervals are in one of these two: as they were given, or compressed. */
        struct series *intervals;
        struct buffer packed;
};

static struct update *as_update(const struct write *write)
{
        return CONTAINER_OF(write, struct update, write);
}

static void update_pack(struct write *write)
{
        struct update *update = as_update(write);

        if (!update->intervals)
                return;
        if (intervals_pack(update->intervals, shape_of(update->result), &update->packed) < 0)
                buffer_clear(&update->packed);
        else
                series_free(steal(update->intervals));
}

static void update_apply(struct write *write, struct db *db)
{
        struct update *update = as_update(write);
        const struct result *result = update->result;
        struct run_key key = { result->session, result->run };

        update_pack(write);
        db_check(db, !update->intervals);

        int64_t bytes = result_write(db, result, &update->resume);
        bytes += intervals_append(db, key, result, &update->packed);
        if (result->ending != ENDING_NONE)
                bytes += intervals_close(db, key, result);
        session_charge(db, key.session, bytes);

        db_run(db,
               "UPDATE sessions SET state = ?3, n_runs = ?2, active_at_us = ?4"
               " WHERE id = ?1 AND (n_runs < ?2 OR (n_runs = ?2 AND state != ?3))",
               DB_RUN_KEY(key), db_text(state_names[result->state]),
               db_int(result->started_at_us + result->elapsed_ns / NS_PER_US));
}

static void begin_apply(struct write *write, struct db *db)
{
        struct row row =
                db_query(db, "SELECT n_runs FROM sessions WHERE id = ?", db_int(write->session));

        if (!row_next(&row))
                refuse_absent_session(db, write->session);
        else if (row_int(&row, 0) >= write->run)
                db_refuse(db, ERROR_BAD_STATE, "session %" PRIu64 " has had a run %" PRIu32,
                          write->session, write->run);

        result_add_run(db, as_update(write)->result);
        update_apply(write, db);
}

static void update_clear(struct write *write)
{
        struct update *update = as_update(write);

        result_free(update->result);
        series_free(update->intervals);
        buffer_clear(&update->resume);
        buffer_clear(&update->packed);
}

static size_t update_size(const struct write *write)
{
        const struct update *update = as_update(write);
        const struct result *result = update->result;
        size_t n_counts = result->n_events * (result->n_rows + result->n_threads);

        if (update->intervals)
                n_counts += update->intervals->n_intervals * update->intervals->n_cells;
        return sizeof(*update) + sizeof(*result) + n_counts * sizeof(struct count) +
               update->resume.size + update->packed.size;
}

static bool update_absorb(struct write *write, struct write *older_write)
{
        struct update *update = as_update(write);
        struct update *older = as_update(older_write);

        if (update->intervals || older->intervals ||
            (older->result->ending != ENDING_NONE && update->result->ending == ENDING_NONE))
                return false;

        buffer_add(&older->packed, update->packed.data, update->packed.size);
        if (older->packed.failed) {
                /* What it held is still there. */
                older->packed.failed = false;
                return false;
        }

        buffer_clear(&update->packed);
        update->packed = older->packed;
        older->packed = (struct buffer){ 0 };
        return true;
}

static const struct result *update_result(const struct write *write)
{
        return as_update(write)->result;
}

static int submit(struct store *store, const struct write_kind *kind, struct result *result,
                  struct series *intervals, const struct buffer *resume, store_written *done,
                  void *context)
{
        bool ends = result->ending != ENDING_NONE;
        struct update update = {
                .write = { kind, result->session, result->run, .durable = ends },
                .result = result,
                .intervals = intervals,
        };

        if (ends)
                result->state = STATE_STOPPED;
        else if (result->state != STATE_PAUSED)
                result->state = STATE_RUNNING;
        if (resume && !ends)
                buffer_add(&update.resume, resume->data, resume->size);

        bool fits = !intervals || intervals->n_cells == shape_cells(shape_of(result));
        if (!fits || update.resume.failed) {
                update_clear(&update.write);
                return fits ? -ENOMEM : -EINVAL;
        }
        return store_write(store, &update.write, sizeof(update), done, context);
}

int store_begin_run(struct store *store, struct result *result, const struct buffer *resume,
                    store_written *done, void *context)
{
        static const struct write_kind kind = { .apply = begin_apply, .clear = update_clear };

        return submit(store, &kind, result, NULL, resume, done, context);
}

int store_update_run(struct store *store, struct result *result, struct series *intervals,
                     const struct buffer *resume, store_written *done, void *context)
{
        static const struct write_kind kind = {
                .apply = update_apply,
                .clear = update_clear,
                .size = update_size,
                .shrink = update_pack,
                .absorb = update_absorb,
                .result = update_result,
        };

        return submit(store, &kind, result, intervals, resume, done, context);
}
