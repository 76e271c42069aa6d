#include "daemon/store/tables/triggers.h"

#include "daemon/store/tables/results.h"

struct trigger_row {
        struct trigger_row *next;
        struct kept_trigger trigger;
        char name[MAX_TRIGGER_NAME_BYTES + 1];
        uint8_t data[];
};

struct keep {
        struct write write;
        struct trigger_row *row;
};

static struct trigger_row *trigger_row_new(const struct kept_trigger *trigger)
{
        struct trigger_row *row = malloc(sizeof(*row) + trigger->data.size);
        if (!row)
                return NULL;

        *row = (struct trigger_row){ .trigger = *trigger };
        snprintf(row->name, sizeof(row->name), "%s", trigger->name ?: "");
        if (trigger->data.size > 0)
                memcpy(row->data, trigger->data.data, trigger->data.size);
        row->trigger.name = row->name;
        row->trigger.data.data = row->data;
        return row;
}

static void keep_apply(struct write *write, struct db *db)
{
        const struct kept_trigger *trigger = &CONTAINER_OF(write, struct keep, write)->row->trigger;

        if (trigger->data.size == 0)
                db_run(db, "DELETE FROM triggers WHERE uid = ? AND name = ?", db_int(trigger->uid),
                       db_text(trigger->name));
        else if (result_require_run(db, (struct run_key){ trigger->session, trigger->run }))
                db_run(db, "INSERT OR REPLACE INTO triggers VALUES (?, ?, ?, ?, ?)",
                       db_int(trigger->uid), db_text(trigger->name), DB_RUN_KEY(*trigger),
                       db_blob(trigger->data.data, trigger->data.size));
}

static void keep_clear(struct write *write)
{
        free(CONTAINER_OF(write, struct keep, write)->row);
}

static size_t keep_size(const struct write *write)
{
        const struct trigger_row *row = CONTAINER_OF(write, struct keep, write)->row;

        return sizeof(*row) + row->trigger.data.size;
}

int store_keep_trigger(struct store *store, const struct kept_trigger *trigger)
{
        static const struct write_kind kind = { keep_apply, keep_clear, keep_size };
        struct keep keep = { { &kind, trigger->session, trigger->run }, trigger_row_new(trigger) };

        return keep.row ? store_write(store, &keep.write, sizeof(keep), NULL, NULL) : -ENOMEM;
}

struct search {
        struct query query;
        store_found_trigger *found;
        void *context;
        struct trigger_row *rows;
};

static void search_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct trigger_row **last = &CONTAINER_OF(query, struct search, query)->rows;
        struct row row = db_query(db, "SELECT uid, name, session, run, data"
                                      " FROM triggers JOIN live_runs USING (session, run)");

        while (row_next(&row)) {
                *last = trigger_row_new(&(struct kept_trigger){
                        (uid_t)row_int(&row, 0), row_text(&row, 1), row_int(&row, 2),
                        (uint32_t)row_int(&row, 3), row_blob(&row, 4) });
                if (db_check(db, *last))
                        last = &(*last)->next;
        }
}

static void search_answer(struct query *query, const struct error *err)
{
        const struct search *search = CONTAINER_OF(query, struct search, query);

        for (const struct trigger_row *row = search->rows; row; row = row->next)
                search->found(search->context, NULL, &row->trigger);
        search->found(search->context, err, NULL);
}

static void search_clear(struct query *query)
{
        struct search *search = CONTAINER_OF(query, struct search, query);

        for (struct trigger_row *row; (row = search->rows); free(row))
                search->rows = row->next;
}

int store_triggers(struct store *store, store_found_trigger *found, void *context)
{
        static const struct query_kind kind = { search_run, search_clear, sizeof(struct search),
                                                .length = QUERY_LOAD, search_answer };
        struct search search = { { &kind }, found, context };

        return store_query(store, (struct viewer){ .sees_all = true }, NULL, &search.query);
}
