#include "daemon/store/engine/health.h"

#include "daemon/base/log.h"

void health_init(struct health *health)
{
        pthread_mutex_init(&health->lock, NULL);
}

void health_clear(struct health *health)
{
        free(health->usage.owners);
        pthread_mutex_destroy(&health->lock);
}

void health_set_problem(struct health *health, const struct error *err, bool corrupt)
{
        const char *message = err ? err->message : "";

        pthread_mutex_lock(&health->lock);
        bool changed = !health->corrupt && !string_equal(health->problem.message, message);
        if (changed)
                health->problem = err ? *err : (struct error){ 0 };
        health->corrupt |= corrupt;
        pthread_mutex_unlock(&health->lock);

        if (changed && err)
                log_error("%s. %s", err->message, err->hint);
        else if (changed)
                log_info("writing to the database works again");
}

bool health_is_corrupt(struct health *health, struct error *err)
{
        pthread_mutex_lock(&health->lock);
        bool corrupt = health->corrupt;
        if (corrupt)
                *err = health->problem;
        pthread_mutex_unlock(&health->lock);
        return corrupt;
}

void health_set_usage(struct health *health, struct usage *usage)
{
        pthread_mutex_lock(&health->lock);
        struct usage old = health->usage;
        health->usage = *usage;
        pthread_mutex_unlock(&health->lock);
        *usage = old;
}

void health_read(struct health *health, struct store_health *ret)
{
        pthread_mutex_lock(&health->lock);
        snprintf(ret->problem, sizeof(ret->problem), "%s", health->problem.message);
        ret->n_sessions = 0;
        for (size_t i = 0; i < health->usage.n_owners; i++)
                ret->n_sessions += health->usage.owners[i].n_sessions;
        pthread_mutex_unlock(&health->lock);
}

uint64_t health_bytes_of(struct health *health, uid_t uid)
{
        uint64_t bytes = 0;

        pthread_mutex_lock(&health->lock);
        for (size_t i = 0; i < health->usage.n_owners; i++)
                if (health->usage.owners[i].uid == uid)
                        bytes = health->usage.owners[i].bytes;
        pthread_mutex_unlock(&health->lock);
        return bytes;
}
