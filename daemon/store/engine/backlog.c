#include "daemon/store/engine/backlog.h"

void backlog_init(struct backlog *backlog)
{
        pthread_mutex_init(&backlog->lock, NULL);
        TAILQ_INIT(&backlog->writes);
}

void backlog_clear(struct backlog *backlog)
{
        TAILQ_FOREACH_SAFE(write, &backlog->writes, link)
                write_free(write);
        free(backlog->queued);
        pthread_mutex_destroy(&backlog->lock);
}

static struct write *find_older(struct backlog *backlog, const struct write *write)
{
        struct write *older;

        TAILQ_FOREACH_REVERSE(older, &backlog->writes, write_queue, link)
                if (older->kind == write->kind && older->session == write->session &&
                    older->run == write->run)
                        return older;
        return NULL;
}

/* The newer write keeps its place, so a run's end still follows all else that the run wrote. */
static void absorb_older(struct backlog *backlog, struct write *write)
{
        struct write *older = find_older(backlog, write);
        if (!older || !write->kind->absorb(write, older))
                return;

        backlog->bytes -= older->held_bytes;
        TAILQ_REMOVE(&backlog->writes, older, link);
        write_free(older);
}

void backlog_add(struct backlog *backlog, struct write *write)
{
        if (write->kind->shrink)
                write->kind->shrink(write);

        pthread_mutex_lock(&backlog->lock);
        if (write->kind->absorb)
                absorb_older(backlog, write);
        TAILQ_INSERT_TAIL(&backlog->writes, write, link);
        write->held_bytes = write_size(write);
        backlog->bytes += write->held_bytes;
        pthread_mutex_unlock(&backlog->lock);
}

void backlog_drop(struct backlog *backlog, struct write *write)
{
        pthread_mutex_lock(&backlog->lock);
        TAILQ_REMOVE(&backlog->writes, write, link);
        backlog->bytes -= write->held_bytes;
        pthread_mutex_unlock(&backlog->lock);
        write_free(write);
}

void backlog_drop_session(struct backlog *backlog, uint64_t session)
{
        TAILQ_FOREACH_SAFE(write, &backlog->writes, link)
                if (write->session == session)
                        backlog_drop(backlog, write);
}

/* n_ids if it is not there. */
static size_t find_id(const uint64_t *ids, size_t n_ids, uint64_t id)
{
        size_t i = 0;

        while (i < n_ids && ids[i] != id)
                i++;
        return i;
}

static int add_id(uint64_t **ids, size_t *n_ids, uint64_t id)
{
        uint64_t *added = ARRAY_APPEND(*ids, *n_ids);
        if (!added)
                return -ENOMEM;

        *added = id;
        return 0;
}

int backlog_set_queued(struct backlog *backlog, uint64_t session, bool queued)
{
        int r = 0;

        pthread_mutex_lock(&backlog->lock);
        size_t i = find_id(backlog->queued, backlog->n_queued, session);
        if (queued && i == backlog->n_queued)
                r = add_id(&backlog->queued, &backlog->n_queued, session);
        else if (!queued && i < backlog->n_queued)
                backlog->queued[i] = backlog->queued[--backlog->n_queued];
        pthread_mutex_unlock(&backlog->lock);
        return r;
}

bool backlog_is_queued(struct backlog *backlog, uint64_t session)
{
        pthread_mutex_lock(&backlog->lock);
        bool queued = find_id(backlog->queued, backlog->n_queued, session) < backlog->n_queued;
        pthread_mutex_unlock(&backlog->lock);
        return queued;
}

struct held_run *overlay_find(const struct overlay *overlay, uint64_t session, uint32_t run)
{
        for (size_t i = 0; i < overlay->n_runs; i++)
                if (overlay->runs[i].session == session && overlay->runs[i].run == run)
                        return &overlay->runs[i];
        return NULL;
}

static int overlay_add(struct overlay *overlay, const struct write *write)
{
        struct held_run *held = overlay_find(overlay, write->session, write->run);
        if (!held)
                held = ARRAY_APPEND(overlay->runs, overlay->n_runs);
        if (!held)
                return -ENOMEM;

        held->session = write->session;
        held->run = write->run;
        if (!write->kind->result)
                return 0;

        result_free(held->result);
        held->result = result_copy(write->kind->result(write));
        return held->result ? 0 : -ENOMEM;
}

int overlay_take(struct overlay *overlay, struct backlog *backlog)
{
        const struct write *write;
        int r = 0;

        pthread_mutex_lock(&backlog->lock);
        TAILQ_FOREACH(write, &backlog->writes, link)
                if (r == 0)
                        r = overlay_add(overlay, write);
        for (size_t i = 0; i < backlog->n_queued && r == 0; i++)
                r = add_id(&overlay->queued, &overlay->n_queued, backlog->queued[i]);
        pthread_mutex_unlock(&backlog->lock);
        return r;
}

void overlay_clear(struct overlay *overlay)
{
        for (size_t i = 0; i < overlay->n_runs; i++)
                result_free(overlay->runs[i].result);
        free(overlay->runs);
        free(overlay->queued);
}

void overlay_record(const struct overlay *overlay, struct record *record)
{
        const struct held_run *held = overlay_find(overlay, record->session, record->n_runs);

        if (held && held->result)
                record->state = held->result->state;
        if ((record->state == STATE_STAGED || record->state == STATE_STOPPED) &&
            find_id(overlay->queued, overlay->n_queued, record->session) < overlay->n_queued)
                record->state = STATE_QUEUED;
}

void overlay_summary(const struct overlay *overlay, uint64_t session, struct run_summary *summary)
{
        const struct held_run *held = overlay_find(overlay, session, summary->run);

        if (held && held->result) {
                summary->ending = held->result->ending;
                summary->started_at_us = held->result->started_at_us;
                summary->elapsed_ns = held->result->elapsed_ns;
        }
}
