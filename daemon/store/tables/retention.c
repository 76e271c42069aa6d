#include "daemon/store/tables/retention.h"

#include "daemon/store/tables/sessions.h"

#define DAY_US (86400 * US_PER_S)
/* Less than this is a correction rather than a step. */
#define MAX_DRIFT_US (60 * US_PER_S)
/* Keeps an age in nanoseconds within 63 bits. */
#define MAX_AGE_S (UINT64_C(200) * 365 * 86400)

enum {
        /* A step is small, so that it holds up no write and fits into the reserve. */
        STEP_ROWS = 16,
        /* Merging chunks frees and takes this many pages all the time. */
        SPARE_PAGES = 256,
};

/* A table whose rows for one session are too many or too large to go with it at once. */
struct bulk_table {
        const char *sweep;
        /* Its rows also expire one by one. */
        const char *oldest;
        const char *remove;
        const char *note_trimmed;
};

/* It has a rowid, and an index that begins with session. */
#define SWEEP(table)                                                                               \
        "DELETE FROM " table " WHERE rowid IN"                                                     \
        " (SELECT rowid FROM " table " WHERE session = ? LIMIT ?)"
/* It also has bytes, and an index on session, run and end_ns. A column of runs notes the trim. */
#define TIMED_TABLE(table, trimmed)                                                                \
        {                                                                                          \
                SWEEP(table),                                                                      \
                        "SELECT rowid, end_ns, bytes FROM " table                                  \
                        " WHERE session = ? AND run = ? AND end_ns <= ? ORDER BY end_ns",          \
                        "DELETE FROM " table " WHERE rowid = ?",                                   \
                        "UPDATE runs SET " trimmed " = max(" trimmed ", ?3)"                       \
                        " WHERE session = ?1 AND run = ?2",                                        \
        }

static const struct bulk_table bulk_tables[] = {
        TIMED_TABLE("chunks", "trimmed_ns"),
        TIMED_TABLE("cgroup_chunks", "trimmed_ns"),
        /* In this order, so that no chunk outlives its dictionary or its names. */
        TIMED_TABLE("sample_chunks", "samples_trimmed_ns"),
        TIMED_TABLE("sample_dictionaries", "samples_trimmed_ns"),
        TIMED_TABLE("sample_names", "samples_trimmed_ns"),
};

/* It goes on from the run's aged_ns, so that a row which is spared is looked at only once. */
#define AGING_TABLE(table, is_needed)                                                              \
        {                                                                                          \
                .oldest = "SELECT rowid, end_ns, bytes FROM " table " AS old"                      \
                          " WHERE session = ?1 AND run = ?2 AND end_ns <= ?3 AND end_ns >"         \
                          "  (SELECT aged_ns FROM runs WHERE session = ?1 AND run = ?2)"           \
                          " AND NOT EXISTS (" is_needed ") ORDER BY end_ns",                       \
                .remove = "DELETE FROM " table " WHERE rowid = ?",                                 \
                .note_trimmed = "UPDATE runs SET samples_trimmed_ns = max(samples_trimmed_ns, ?3)" \
                                " WHERE session = ?1 AND run = ?2",                                \
        }

/* Of a run that has ended. Its last samples can be a little later than its last reading. */
#define END_LAST_SEGMENT(table)                                                                    \
        "UPDATE " table " SET end_ns ="                                                            \
        " (SELECT elapsed_ns + 1000000000 FROM runs WHERE session = ?1 AND run = ?2)"              \
        " WHERE session = ?1 AND run = ?2 AND end_ns IS NULL"

/* For a session's `keep`. It spares the chunks around a trigger's firing, and what those need. */
static const struct bulk_table aging_tables[] = {
        AGING_TABLE("sample_chunks",
                    "SELECT 1 FROM firings WHERE session = ?1 AND run = ?2"
                    " AND keep_from_ns <= old.end_ns AND keep_to_ns >= old.first_ns"),
        AGING_TABLE("sample_dictionaries",
                    "SELECT 1 WHERE old.segment = (SELECT segment FROM sample_chunks"
                    " WHERE session = ?1 AND run = ?2 AND batch >= old.batch ORDER BY batch)"),
        AGING_TABLE("sample_names", "SELECT 1 FROM sample_dictionaries"
                                    " WHERE session = ?1 AND run = ?2 AND segment = old.segment"),
};

static int64_t boot_clock_us(void)
{
        return (int64_t)(clock_ns(CLOCK_BOOTTIME) / NS_PER_US);
}

int64_t steady_clock_read(struct steady_clock *clock, int64_t wall_us, int64_t boot_us)
{
        bool stepped = wall_us - boot_us > clock->offset_us + MAX_DRIFT_US;

        if (stepped && clock->doubted_at_us == 0)
                clock->doubted_at_us = boot_us;
        if (!stepped || boot_us - clock->doubted_at_us >= DAY_US)
                *clock = (struct steady_clock){ .offset_us = wall_us - boot_us };
        return boot_us + clock->offset_us;
}

/* Each of the steps below says whether it removed anything. */
static bool sweep(struct db *db)
{
        struct row row = db_query(db, "SELECT id FROM deleted_sessions");
        uint64_t n_rows = 0;

        while (n_rows < STEP_ROWS && row_next(&row)) {
                struct db_value session = db_int(row_int(&row, 0));

                for (size_t i = 0; i < ARRAY_SIZE(bulk_tables); i++)
                        n_rows += db_run(db, bulk_tables[i].sweep, session,
                                         db_int(STEP_ROWS - n_rows));
                if (n_rows < STEP_ROWS)
                        n_rows += db_run(db, "DELETE FROM deleted_sessions WHERE id = ?", session);
        }
        return n_rows > 0;
}

/* Removes rows that end by until_ns, and counts them in *n_rows, up to STEP_ROWS. */
static void trim(struct db *db, const struct bulk_table *table, struct run_key key,
                 int64_t until_ns, size_t *n_rows)
{
        struct row row = db_query(db, table->oldest, DB_RUN_KEY(key), db_int(until_ns));
        uint64_t end_ns = 0;
        int64_t bytes = 0;

        for (; *n_rows < STEP_ROWS && row_next(&row); ++*n_rows) {
                end_ns = row_int(&row, 1);
                bytes += (int64_t)row_int(&row, 2);
                db_run(db, table->remove, db_int(row_int(&row, 0)));
        }
        if (bytes == 0)
                return;

        db_run(db, table->note_trimmed, DB_RUN_KEY(key), db_int(end_ns));
        session_charge(db, key.session, -bytes);
}

/* For sessions that go on. The run at hand ages by its own clock, which never steps. */
static bool trim_by_age(struct db *db, int64_t now_us, int64_t age_us)
{
        struct row row = db_query(db,
                                  "SELECT session, run, iif(ending IS NULL, elapsed_ns - ?2 * 1000,"
                                  "  (?1 - ?2 - started_at_us) * 1000) AS until_ns FROM runs"
                                  " WHERE session IN (SELECT session FROM live_runs)"
                                  " AND until_ns > 0",
                                  db_int(now_us), db_int(age_us));
        size_t n_rows = 0;

        while (n_rows < STEP_ROWS && row_next(&row)) {
                struct run_key key = { row_int(&row, 0), row_int(&row, 1) };
                int64_t until_ns = (int64_t)row_int(&row, 2);

                for (size_t i = 0; i < ARRAY_SIZE(bulk_tables); i++)
                        trim(db, &bulk_tables[i], key, until_ns, &n_rows);
        }
        return n_rows > 0;
}

/* It waits until a hundredth of `keep` is due, and lowers *due_us for runs that have ended. */
static bool age_samples(struct db *db, int64_t now_us, int64_t *due_us)
{
        struct row row = db_query(
                db,
                "SELECT session, run, iif(ending IS NULL, elapsed_ns, (? - started_at_us) * 1000)"
                " - keep_ns, aged_ns + max(keep_ns / 100, 1000000000), ending IS NULL"
                " FROM runs WHERE keep_ns IS NOT NULL AND aged_ns <= elapsed_ns + 1000000000",
                db_int(now_us));
        size_t n_rows = 0;

        while (row_next(&row)) {
                struct run_key key = { row_int(&row, 0), row_int(&row, 1) };
                int64_t until_ns = (int64_t)row_int(&row, 2), next_ns = (int64_t)row_int(&row, 3);

                if (until_ns < next_ns) {
                        if (!row_int(&row, 4))
                                *due_us = MIN(*due_us, now_us + (next_ns - until_ns) / 1000 + 1);
                        continue;
                }
                if (!row_int(&row, 4)) {
                        db_run(db, END_LAST_SEGMENT("sample_dictionaries"), DB_RUN_KEY(key));
                        db_run(db, END_LAST_SEGMENT("sample_names"), DB_RUN_KEY(key));
                }
                for (size_t i = 0; i < ARRAY_SIZE(aging_tables); i++)
                        trim(db, &aging_tables[i], key, until_ns, &n_rows);
                if (n_rows < STEP_ROWS)
                        db_run(db, "UPDATE runs SET aged_ns = ?3 WHERE session = ?1 AND run = ?2",
                               DB_RUN_KEY(key), db_int(until_ns));
                return true;
        }
        return false;
}

/* Lowers *due_us to when the next session of this state expires. */
static bool expire(struct db *db, struct backlog *backlog, enum state state, int64_t now_us,
                   int64_t age_us, int64_t *due_us)
{
        struct row row = db_query(db,
                                  "SELECT id, active_at_us + ? FROM sessions WHERE state = ?"
                                  " ORDER BY active_at_us",
                                  db_int(age_us), db_text(state_names[state]));
        size_t n_rows = 0;

        while (n_rows < STEP_ROWS && row_next(&row)) {
                uint64_t session = row_int(&row, 0);
                int64_t expires_at_us = (int64_t)row_int(&row, 1);

                if (expires_at_us > now_us) {
                        *due_us = MIN(*due_us, expires_at_us);
                        break;
                }
                if (!backlog_is_queued(backlog, session))
                        n_rows += session_remove(db, session);
        }
        return n_rows > 0;
}

static bool prune_by_age(struct pruner *pruner, struct db *db, struct backlog *backlog,
                         int64_t now_us, int64_t *due_us)
{
        int64_t age_us = (int64_t)MIN(pruner->limits.max_age_s, MAX_AGE_S) * US_PER_S;

        /* However short history is, whoever staged a session has a day to start it. */
        return age_us > 0 &&
               (expire(db, backlog, STATE_STOPPED, now_us, age_us, due_us) ||
                expire(db, backlog, STATE_STAGED, now_us, MAX(age_us, DAY_US), due_us) ||
                trim_by_age(db, now_us, age_us));
}

/* The oldest row of a session that must not go as a whole. */
struct piece {
        const struct bulk_table *table;
        struct run_key key;
        int64_t end_ns;
        int64_t end_us;
};

static void consider_run(struct db *db, struct run_key key, int64_t started_at_us,
                         struct piece *oldest)
{
        for (size_t i = 0; i < ARRAY_SIZE(bulk_tables); i++) {
                const struct bulk_table *table = &bulk_tables[i];

                struct row row = db_query(db, table->oldest, DB_RUN_KEY(key), db_int(INT64_MAX));
                if (!row_next(&row))
                        continue;

                int64_t end_ns = (int64_t)row_int(&row, 1);
                int64_t end_us = started_at_us + end_ns / (int64_t)NS_PER_US;
                if (end_us < oldest->end_us)
                        *oldest = (struct piece){ table, key, end_ns, end_us };
        }
}

/* Takes whichever is older: a finished session, or a piece of a live one or of the newest. */
static bool remove_oldest(struct db *db, struct backlog *backlog)
{
        uint64_t newest = db_number(db, "SELECT max(id) FROM sessions");
        struct piece piece = { .end_us = INT64_MAX };
        size_t n_rows = 0;

        struct row row = db_query(db,
                                  "SELECT session, run, started_at_us FROM runs WHERE session IN"
                                  " (SELECT session FROM live_runs UNION SELECT ?)",
                                  db_int(newest));
        while (row_next(&row))
                consider_run(db, (struct run_key){ row_int(&row, 0), row_int(&row, 1) },
                             (int64_t)row_int(&row, 2), &piece);

        row = db_query(db,
                       "SELECT id, active_at_us FROM sessions NOT INDEXED"
                       " WHERE state = 'stopped' AND id < ? ORDER BY id",
                       db_int(newest));
        while (row_next(&row) && (int64_t)row_int(&row, 1) <= piece.end_us)
                if (!backlog_is_queued(backlog, row_int(&row, 0)))
                        return session_remove(db, row_int(&row, 0));

        if (piece.table)
                trim(db, piece.table, piece.key, piece.end_ns, &n_rows);
        return n_rows > 0;
}

static bool prune_by_size(struct pruner *pruner, struct db *db, struct backlog *backlog,
                          uint64_t log_bytes)
{
        uint64_t limit = pruner->limits.max_bytes;
        if (limit == 0)
                return false;

        uint64_t n_pages =
                db_number(db, "PRAGMA page_count") - db_number(db, "PRAGMA freelist_count");
        /* Going a little further each time keeps this from being due at every write. */
        if (pruner->shrinking)
                limit -= limit / 16;
        pruner->shrinking =
                n_pages * DB_PAGE_BYTES + log_bytes > limit && remove_oldest(db, backlog);
        return pruner->shrinking;
}

static bool vacuum(const struct pruner *pruner, struct db *db)
{
        uint64_t n_free = db_number(db, "PRAGMA freelist_count");

        if (n_free == 0 || (n_free < SPARE_PAGES && !pruner->has_freed))
                return false;
        db_run(db, "PRAGMA incremental_vacuum(32)");
        /* A copy that was made without auto_vacuum can only reuse its free pages. */
        return db_number(db, "PRAGMA freelist_count") < n_free;
}

static uint64_t step(struct pruner *pruner, struct db *db, struct backlog *backlog,
                     uint64_t log_bytes)
{
        int64_t now_us = steady_clock_read(&pruner->clock, wall_clock_us(), boot_clock_us());
        int64_t due_us = INT64_MAX;

        if (sweep(db) || prune_by_age(pruner, db, backlog, now_us, &due_us) ||
            age_samples(db, now_us, &due_us) || prune_by_size(pruner, db, backlog, log_bytes) ||
            vacuum(pruner, db)) {
                pruner->has_freed = true;
                return 0;
        }
        if (due_us == INT64_MAX)
                return UINT64_MAX;
        /* A suspended machine's timers stand still, so look again at least daily. */
        return (uint64_t)MIN(due_us - now_us, DAY_US) * NS_PER_US;
}

void pruner_init(struct pruner *pruner)
{
        *pruner = (struct pruner){ step, .clock.offset_us = wall_clock_us() - boot_clock_us() };
}
