/* The store's threads: hands them writes and queries, and runs the callbacks on the loop. */
#include "daemon/store/store.h"

#include <sys/resource.h>

#include "daemon/store/engine/query.h"
#include "daemon/store/engine/writer.h"
#include "daemon/store/tables/retention.h"
#include "daemon/store/tables/samples/bookmarks.h"
#include "daemon/store/tables/sessions.h"

enum {
        MAX_BACKLOG_BYTES = 16 << 20,
        /* Not yet compressed, and reached only if the disk hangs. */
        MAX_QUEUED_BYTES = 256 << 20,
        /* With every CPU summing a profile, drains and short answers still get one at once. */
        LONG_QUERY_NICENESS = 5,
};

/* Threads with a connection each, made when first needed. */
struct reader {
        struct worker *worker;
        struct db *dbs[WORKER_MAX_THREADS];
};

struct store {
        struct event_base *loop;
        char *path;
        uint64_t last_id;
        size_t n_unanswered;
        struct job closing;

        struct shared shared;
        struct writer *writer;
        struct reader readers[N_QUERY_LENGTHS];
        LIST_HEAD(, query) queries;
        struct bookmarks bookmarks;
};

DEFINE_CLEANUP(struct store, store_free)

int store_open(struct store **ret, struct event_base *loop, const char *path, struct error *err)
{
        struct db *db;

        CLEANUP(store_free) struct store *store = calloc(1, sizeof(*store));
        if (!store)
                return error_no_memory(err);

        /* Its statistics would take a global lock for every allocation. */
        sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
        /* Or each connection would take twenty pages at once, used or not. */
        sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);

        store->loop = loop;
        store->shared.file.lock_fd = -1;
        backlog_init(&store->shared.backlog);
        health_init(&store->shared.health);
        pruner_init(&store->shared.pruner);
        if (string_set(&store->path, path) < 0 || bookmarks_init(&store->bookmarks, loop) < 0)
                return error_no_memory(err);

        int r = mailbox_new(&store->shared.mailbox, loop);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot open the store: %s", strerror(-r));
        r = file_open(&store->shared.file, path, &db, err);
        if (r < 0)
                return r;

        store->last_id = db_number(db, "SELECT seq FROM sqlite_sequence WHERE name = 'sessions'");
        r = writer_new(&store->writer, &store->shared, db, err);
        if (r < 0)
                return r;

        *ret = steal(store);
        return 0;
}

/* Finishes every query first. The reader can be used again. */
static void reader_stop(struct reader *reader)
{
        worker_free(steal(reader->worker));
        for (size_t i = 0; i < ARRAY_SIZE(reader->dbs); i++)
                db_free(steal(reader->dbs[i]));
}

/* Callbacks may bring new work, so this comes back until none is left. */
static void on_closing(struct job *job)
{
        struct store *store = CONTAINER_OF(job, struct store, closing);

        writer_wait(store->writer);
        for (size_t i = 0; i < N_QUERY_LENGTHS; i++)
                reader_stop(&store->readers[i]);
        if (store->n_unanswered > 0)
                mailbox_post(store->shared.mailbox, job);
}

void store_free(struct store *store)
{
        if (!store)
                return;

        if (store->writer) {
                store->closing.done = on_closing;
                mailbox_post(store->shared.mailbox, &store->closing);
        }
        mailbox_free(store->shared.mailbox);
        writer_free(store->writer);
        health_clear(&store->shared.health);
        backlog_clear(&store->shared.backlog);
        bookmarks_clear(&store->bookmarks);
        file_close(&store->shared.file);
        free(store->path);
        free(store);
}

void store_set_retention(struct store *store, const struct retention *retention)
{
        struct store_health health;

        health_read(&store->shared.health, &health);
        writer_set_retention(store->writer, retention, health.n_sessions > 0);
}

bool store_is_exhausted(struct store *store)
{
        return writer_queued_bytes(store->writer) >= MAX_QUEUED_BYTES ||
               store->shared.backlog.bytes >= MAX_BACKLOG_BYTES;
}

void store_health(struct store *store, struct store_health *ret)
{
        *ret = (struct store_health){
                .path = store->path,
                .file_bytes = file_bytes(&store->shared.file),
                .backlog_bytes = writer_queued_bytes(store->writer) + store->shared.backlog.bytes,
                .exhausted = store_is_exhausted(store),
        };
        health_read(&store->shared.health, ret);
}

uint64_t store_bytes_of(struct store *store, uid_t uid)
{
        return health_bytes_of(&store->shared.health, uid);
}

struct bookmarks *store_bookmarks(struct store *store)
{
        return &store->bookmarks;
}

uint64_t store_next_id(struct store *store)
{
        return ++store->last_id;
}

int store_set_queued(struct store *store, uint64_t session, bool queued)
{
        return backlog_set_queued(&store->shared.backlog, session, queued);
}

static const struct error *error_or_null(const struct error *err)
{
        return err->kind == ERROR_NONE ? NULL : err;
}

static void on_reply(struct job *job)
{
        struct reply *reply = CONTAINER_OF(job, struct reply, job);

        reply->store->n_unanswered--;
        reply->done(reply->context, error_or_null(&reply->error));
        free(reply);
}

int store_write(struct store *store, struct write *model, size_t size, store_written *done,
                void *context)
{
        struct reply *reply = model->reply = done ? malloc(sizeof(*reply)) : NULL;
        struct write *write = reply || !done ? malloc(size) : NULL;

        if (reply)
                *reply = (struct reply){ { .done = on_reply }, store, done, context };

        int r = write ? writer_submit(store->writer, memcpy(write, model, size)) : -ENOMEM;
        if (r == 0) {
                store->n_unanswered += done != NULL;
                return 0;
        }

        if (model->kind->clear)
                model->kind->clear(model);
        free(write);
        free(reply);
        return r;
}

static void sync_apply(struct write *write, struct db *db)
{
        db_touch(db);
}

int store_sync(struct store *store, store_written *done, void *context)
{
        static const struct write_kind kind = { sync_apply };
        struct write write = { &kind, .durable = true };

        return store_write(store, &write, sizeof(write), done, context);
}

static void *query_page(struct query *query)
{
        return query->error.kind == ERROR_NONE ? (char *)query + query->kind->page_offset : NULL;
}

static void on_answer(struct job *job)
{
        struct query *query = CONTAINER_OF(job, struct query, job);

        query->store->n_unanswered--;
        LIST_REMOVE(query, link);
        if (query->kind->answer)
                query->kind->answer(query, error_or_null(&query->error));
        else
                query->done(query->context, error_or_null(&query->error), query_page(query));
        query->kind->clear(query);
        free(query->lookup.name);
        free(query);
}

/* On a reader's thread. It leaves the outcome in the query's error. */
static void query_run(struct query *query)
{
        struct shared *shared = &query->store->shared;
        struct db **slot = &query->store->readers[query->kind->length].dbs[query->job.thread];
        struct overlay overlay = { 0 };

        /* On Linux this is the thread's own. */
        if (query->kind->length == QUERY_LONG)
                setpriority(PRIO_PROCESS, 0, LONG_QUERY_NICENESS);
        if (!*slot && db_open(slot, shared->file.path, &query->error) < 0)
                return;

        struct db *db = *slot;
        db->cancelled = &query->cancelled;
        db_run(db, "BEGIN");
        if (db_check(db, overlay_take(&overlay, &shared->backlog) == 0))
                query->kind->run(query, db, &overlay);
        overlay_clear(&overlay);
        db->cancelled = NULL;

        if (db_end(db, &query->error) < 0 && db_is_corrupt(db))
                health_set_problem(&shared->health, &query->error, true);
        /* It would keep the writer from opening the file anew, or miss what that then writes. */
        if (db->read_only)
                db_free(steal(*slot));
}

static void query_work(struct job *job)
{
        struct query *query = CONTAINER_OF(job, struct query, job);
        struct page_writer *writer = query->lookup.viewer.writer;

        query_run(query);
        if (writer && query_page(query))
                writer->write(writer, query_page(query));
        job->done = on_answer;
        mailbox_post(query->store->shared.mailbox, job);
}

static void pass_to_reader(struct job *job)
{
        struct query *query = CONTAINER_OF(job, struct query, job);

        job->work = query_work;
        worker_submit_for(query->store->readers[query->kind->length].worker, job,
                          query->lookup.viewer.uid);
}

static int reader_start(struct store *store, enum query_length length)
{
        static const char *const thread_names[] = { "pmud-samples", "pmud-query", "pmud-load" };
        struct worker **worker = &store->readers[length].worker;

        if (*worker)
                return 0;

        int r = worker_new(worker, store->loop, thread_names[length]);
        if (r >= 0 && length != QUERY_LOAD)
                worker_allow_overlap(*worker);
        return r;
}

int store_query(struct store *store, struct viewer viewer, const struct session_ref *ref,
                struct query *model)
{
        struct query *query = malloc(model->kind->struct_size);

        model->store = store;
        model->lookup = (struct lookup){ viewer, ref ? ref->id : 0, .run = ref ? ref->run : 0 };
        model->job.work = pass_to_reader;

        int r = query ? reader_start(store, model->kind->length) : -ENOMEM;
        if (r >= 0 && ref)
                r = string_set(&model->lookup.name, ref->name);
        if (r < 0) {
                model->kind->clear(model);
                free(query);
                return r;
        }

        memcpy(query, model, model->kind->struct_size);
        store->n_unanswered++;
        LIST_INSERT_HEAD(&store->queries, query, link);
        writer_after(store->writer, &query->job);
        return 0;
}

void store_cancel(struct store *store, const void *caller)
{
        struct query *query;

        LIST_FOREACH(query, &store->queries, link)
                if (query->lookup.viewer.caller == caller && query->kind->length != QUERY_LOAD)
                        query->cancelled = true;
}

int store_unfinished(struct store *store, struct unfinished_run **ret, size_t *n_ret,
                     struct error *err)
{
        CLEANUP(db_free) struct db *db = NULL;

        writer_wait(store->writer);
        int r = db_open(&db, store->shared.file.path, err);
        if (r < 0)
                return r;
        return load_unfinished(db, ret, n_ret, err);
}
