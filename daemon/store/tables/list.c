/* A page of sessions, newest first. That is by id, which no step of the clock can upset. */

#include "daemon/store/tables/results.h"
#include "daemon/store/tables/sessions.h"

enum {
        MAX_ENTRIES = 1000,
        /* Configs can be long, so a page also ends when it holds this much of them. */
        MAX_PAGE_BYTES = 4 << 20,
        MAX_VALUES = 2 * LIMIT_LABELS + 16,
};

struct listing {
        struct query query;
        struct list_query wanted;
        struct list_page page;
};

/* What a listing has its own copies of. */
static const struct field wanted_fields[] = {
        { "name", FIELD_TEXT, MEMBER(list_query, name) },
        { "labels", FIELD_LABELS, LIST_MEMBER(list_query, labels, label_fields) },
        { 0 },
};

/* A statement and its parameters, as they are put together. */
struct search {
        struct buffer sql;
        struct db_value values[MAX_VALUES];
        size_t n_values;
};

static void search_add(struct search *search, const char *sql, struct db_value value)
{
        buffer_add_text(&search->sql, sql);
        search->values[search->n_values++] = value;
}

/* Walks the first label's index if there is one. Gives the column that is then in order. */
static const char *search_from(struct search *search, const struct list_query *wanted)
{
        if (wanted->n_labels == 0) {
                buffer_add_text(&search->sql, "SELECT id FROM sessions WHERE true");
                return "id";
        }

        buffer_add_text(&search->sql, "SELECT id FROM labels CROSS JOIN sessions ON id = session");
        search_add(search, " WHERE key = ?", db_text(wanted->labels[0].key));
        search_add(search, " AND value = ?", db_text(wanted->labels[0].value));
        for (size_t i = 1; i < wanted->n_labels; i++) {
                search_add(search,
                           " AND EXISTS (SELECT 1 FROM labels WHERE session = id AND key = ?",
                           db_text(wanted->labels[i].key));
                search_add(search, " AND value = ?)", db_text(wanted->labels[i].value));
        }
        return "session";
}

/* The overlay has the last word on states, so this only narrows them down. */
static void search_state(struct search *search, enum state state, const struct overlay *overlay)
{
        switch (state) {
        case STATE_QUEUED:
                buffer_add_text(&search->sql, " AND id IN (0");
                for (size_t i = 0; i < overlay->n_queued; i++)
                        buffer_add_format(&search->sql, ", %" PRIu64, overlay->queued[i]);
                buffer_add_text(&search->sql, ")");
                break;
        case STATE_STAGED:
                buffer_add_text(&search->sql, " AND state = 'staged'");
                break;
        case STATE_RUNNING:
        case STATE_PAUSED:
                buffer_add_text(&search->sql, " AND id IN (SELECT session FROM live_runs)");
                break;
        case STATE_STOPPED:
                buffer_add_text(&search->sql, " AND n_runs > 0");
        }
}

static void search_span(struct search *search, const struct list_query *wanted)
{
        struct db_value since = db_int(wanted->since_us != 0 ? wanted->since_us : INT64_MIN);
        struct db_value until = db_int(wanted->until_us != 0 ? wanted->until_us : INT64_MAX);

        /* Without this, the last page would look at every older session. */
        if (wanted->since_us != 0)
                search_add(search,
                           " AND id IN (SELECT session FROM live_runs UNION ALL"
                           "  SELECT id FROM sessions INDEXED BY sessions_by_state"
                           "  WHERE state IN ('staged', 'stopped') AND active_at_us >= ?)",
                           since);
        search_add(search, " AND (created_at_us BETWEEN ?", since);
        search_add(search, " AND ?", until);
        search_add(search,
                   " OR EXISTS (SELECT 1 FROM runs WHERE runs.session = id AND started_at_us <= ?",
                   until);
        search_add(search, " AND (ending IS NULL OR started_at_us + elapsed_ns / 1000 >= ?)))",
                   since);
}

static void search_build(struct search *search, const struct listing *listing,
                         const struct overlay *overlay)
{
        const struct list_query *wanted = &listing->wanted;
        const char *id = search_from(search, wanted);
        /* A plus keeps SQLite from this index where another one narrows more. */
        const char *uid = wanted->name || wanted->by_state ? " AND +uid = ?" : " AND uid = ?";

        if (!listing->query.lookup.viewer.sees_all)
                search_add(search, uid, db_int(listing->query.lookup.viewer.uid));
        if (wanted->by_uid)
                search_add(search, uid, db_int(wanted->uid));
        if (wanted->name)
                search_add(search, " AND name = ?", db_text(wanted->name));
        if (wanted->by_state)
                search_state(search, wanted->state, overlay);
        if (wanted->since_us != 0 || wanted->until_us != 0)
                search_span(search, wanted);
        if (wanted->cursor != 0) {
                buffer_add_format(&search->sql, " AND %s", id);
                search_add(search, " <= ?", db_int(MIN(wanted->cursor, INT64_MAX)));
        }
        buffer_add_format(&search->sql, " ORDER BY %s DESC", id);
}

/* Takes the record. */
static void add_entry(struct list_page *page, struct db *db, const struct overlay *overlay,
                      struct record *record)
{
        struct list_entry *entry = ARRAY_APPEND(page->entries, page->n_entries);
        if (!db_check(db, entry)) {
                record_free(record);
                return;
        }
        entry->record = record;

        struct row row =
                db_query(db, "SELECT " SUMMARY_COLUMNS " FROM runs WHERE session = ? AND run = ?",
                         db_int(record->session), db_int(record->n_runs));
        if (row_next(&row))
                entry->last_run = result_summary(&row, overlay, record->session);
}

static void listing_run(struct query *query, struct db *db, const struct overlay *overlay)
{
        struct listing *listing = CONTAINER_OF(query, struct listing, query);
        const struct list_query *wanted = &listing->wanted;
        struct list_page *page = &listing->page;
        struct search search = { 0 };
        size_t bytes = 0;

        search_build(&search, listing, overlay);
        db_check(db, !search.sql.failed);
        struct row row = db_query_once(db, search.sql.data, search.values);
        buffer_clear(&search.sql);

        while (row_next(&row)) {
                CLEANUP(record_free)
                struct record *record = session_read(db, overlay, row_int(&row, 0));
                if (!record || (wanted->by_state && record->state != wanted->state))
                        continue;

                if (page->n_entries == wanted->limit || bytes >= MAX_PAGE_BYTES) {
                        page->next = record->session;
                        return;
                }
                bytes += record->config ? strlen(record->config) : 0;
                add_entry(page, db, overlay, steal(record));
        }
}

static void listing_clear(struct query *query)
{
        struct listing *listing = CONTAINER_OF(query, struct listing, query);

        for (size_t i = 0; listing->page.entries && i < listing->page.n_entries; i++)
                record_free(listing->page.entries[i].record);
        free(listing->page.entries);
        members_clear(wanted_fields, &listing->wanted);
}

int store_list(struct store *store, struct viewer viewer, const struct list_query *query,
               store_answered *done, void *context)
{
        static const struct query_kind kind = { listing_run, listing_clear, QUERY_STRUCT(listing),
                                                QUERY_SHORT };
        struct listing listing = { { &kind, done, context }, *query };

        listing.wanted.limit = query->limit > 0 ? MIN(query->limit, MAX_ENTRIES) : MAX_ENTRIES;
        int r = members_unshare(wanted_fields, &listing.wanted);
        if (r == 0 && query->n_labels <= LIMIT_LABELS)
                return store_query(store, viewer, NULL, &listing.query);

        listing_clear(&listing.query);
        return r ?: -E2BIG;
}
