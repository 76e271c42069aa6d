#include "daemon/store/tables/firings.h"

#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

struct add_firing {
        struct write write;
        struct firing firing;
};

static struct db_value db_owner(uid_t uid)
{
        return db_int(uid == FILE_UID ? UINT64_MAX : uid);
}

static void add_apply(struct write *write, struct db *db)
{
        const struct firing *firing = &CONTAINER_OF(write, struct add_firing, write)->firing;

        if (!result_require_run(db, (struct run_key){ firing->session, firing->run }))
                return;

        db_run(db, "INSERT OR REPLACE INTO firings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
               DB_RUN_KEY(*firing), db_int(firing->time_ns), db_owner(firing->uid),
               db_text(firing->trigger), db_int(firing->at_us),
               firing->recording > 0 ? db_int(firing->recording) : DB_NULL,
               db_int(firing->time_ns - MIN(firing->time_ns, KEEP_AROUND_NS)),
               db_int(firing->time_ns + KEEP_AROUND_NS));
        session_charge(db, firing->session, (int64_t)(ROW_BYTES + strlen(firing->trigger)));
}

static size_t add_size(const struct write *write)
{
        return sizeof(struct add_firing);
}

int store_add_firing(struct store *store, const struct firing *firing)
{
        static const struct write_kind kind = { add_apply, .size = add_size };
        struct add_firing add = { { &kind, firing->session, firing->run }, *firing };

        return store_write(store, &add.write, sizeof(add), NULL, NULL);
}

struct search {
        struct query query;
        uid_t uid;
        const char *name;
        int64_t since_us;
        store_found_firings *done;
        void *context;
        struct firing *firings;
        size_t n_firings;
};

static void search_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct search *search = CONTAINER_OF(query, struct search, query);
        struct row row = db_query(
                db,
                "SELECT * FROM (SELECT session, run, time_ns, at_us, recording FROM firings"
                "  WHERE uid = ? AND name = ? AND at_us > ? ORDER BY at_us DESC LIMIT ?)"
                " ORDER BY at_us",
                db_owner(search->uid), db_text(search->name), db_int(search->since_us),
                db_int(MAX_FIRINGS_PER_DAY));

        while (row_next(&row)) {
                struct firing *firing = ARRAY_APPEND(search->firings, search->n_firings);

                if (db_check(db, firing))
                        *firing = (struct firing){ .uid = search->uid,
                                                   row_int(&row, 0),
                                                   (uint32_t)row_int(&row, 1),
                                                   row_int(&row, 2),
                                                   (int64_t)row_int(&row, 3),
                                                   row_int(&row, 4) };
        }
}

static void search_answer(struct query *query, const struct error *err)
{
        struct search *search = CONTAINER_OF(query, struct search, query);

        search->done(search->context, search->firings, err ? 0 : search->n_firings);
}

static void search_clear(struct query *query)
{
        free(CONTAINER_OF(query, struct search, query)->firings);
}

int store_firings(struct store *store, uid_t uid, const char *name, int64_t since_us,
                  store_found_firings *done, void *context)
{
        static const struct query_kind kind = { search_run, search_clear, sizeof(struct search),
                                                .length = QUERY_LOAD, search_answer };
        struct search search = { { &kind }, uid, name, since_us, done, context };

        return store_query(store, (struct viewer){ .uid = uid }, NULL, &search.query);
}
