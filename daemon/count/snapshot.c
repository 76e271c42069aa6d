#include "daemon/count/snapshot.h"

#include <fcntl.h>

/* A stamp is the open file's signal number, which a counter has no other use for. */
enum {
        N_STAMPS = 64
};

static int counters_stamped_fd(const struct counters *counters)
{
        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++)
                for (size_t k = 0; k < counters->source.plan->n_attrs; k++)
                        if (counters->group_sets.group_sets[i]->groups[k])
                                return counters->group_sets.group_sets[i]->groups[k]->members[0].fd;
        return -1;
}

static unsigned counters_read_stamp(const struct counters *counters)
{
        int stamp = fcntl(counters_stamped_fd(counters), F_GETSIG);

        return (unsigned)MAX(stamp, 0);
}

void counters_stamp(struct counters *counters)
{
        fcntl(counters_stamped_fd(counters), F_SETSIG,
              (counters_read_stamp(counters) + 1) % N_STAMPS);
}

void reading_save(const struct reading *reading, struct buffer *out)
{
        buffer_add_varint(out, reading->raw);
        buffer_add_varint(out, reading->enabled_ns);
        buffer_add_varint(out, reading->enabled_ns - reading->running_ns);
        buffer_add_varint(out, reading->missed_ns);
        buffer_add_varint(out, reading->best);
}

void reading_restore(struct reading *reading, struct cursor *in)
{
        reading->raw = cursor_varint(in);
        reading->enabled_ns = cursor_varint(in);
        reading->running_ns = reading->enabled_ns - cursor_varint(in);
        reading->missed_ns = cursor_varint(in);

        uint64_t best = cursor_varint(in);
        in->failed |= best > QUALITY_ABSENT;
        reading->best = in->failed ? QUALITY_ABSENT : (enum quality)best;
}

static void group_set_save(struct group_set *group_set, struct buffer *out)
{
        buffer_add_varint(out, group_set->kind);
        buffer_add_varint(out, (uint64_t)group_set->id);
        buffer_add_varint(out, group_set->broken_ns);

        for (size_t i = 0; i < group_set->source->plan->n_attrs; i++) {
                struct group *group = group_set->groups[i];

                buffer_add_varint(out, group != NULL);
                if (!group)
                        continue;

                out->failed |= group_identify(group) < 0;
                buffer_add_varint(out, group->enabled_ns);
                buffer_add_varint(out, group->running_ns);
                for (size_t k = 0; k < group->attrs->n_members; k++) {
                        buffer_add_varint(out, group->members[k].id);
                        buffer_add_varint(out, group->members[k].raw);
                }
        }
}

void counters_save(struct counters *counters, struct buffer *out)
{
        buffer_add_varint(out, counters->source.plan->fingerprint);
        buffer_add_varint(out, counters->read_ns);
        buffer_add_varint(out, counters->group_sets.n_group_sets);
        for (size_t i = 0; i < counters->group_sets.n_group_sets; i++)
                group_set_save(counters->group_sets.group_sets[i], out);
        for (size_t i = 0; i < counters->n_events * counters->n_rows; i++)
                reading_save(&counters->readings[i], out);
        for (size_t i = 0; i < counters->n_events; i++)
                reading_save(&counters->own[i], out);
        buffer_add_varint(out, counters_read_stamp(counters));
}

struct offer {
        uint64_t id;
        int *fd;
};

struct offers {
        struct offer *sorted;
        size_t n;
};

static int offer_compare(const void *a, const void *b)
{
        const struct offer *left = a, *right = b;

        return (left->id > right->id) - (left->id < right->id);
}

static int group_restore(struct group *group, struct cursor *in, const struct offers *offers)
{
        group->enabled_ns = cursor_varint(in);
        group->running_ns = cursor_varint(in);

        for (size_t i = 0; i < group->attrs->n_members; i++) {
                struct offer wanted = { .id = cursor_varint(in) };
                const struct offer *offer =
                        bsearch(&wanted, offers->sorted, offers->n, sizeof(wanted), offer_compare);
                if (!offer || *offer->fd < 0)
                        return -ESTALE;

                group->members[i].id = wanted.id;
                group->members[i].fd = steal_fd(*offer->fd);
                group->members[i].raw = cursor_varint(in);
        }
        return 0;
}

static int group_set_restore(struct counters *counters, struct cursor *in,
                             const struct offers *offers)
{
        const struct plan *plan = counters->source.plan;
        uint64_t kind = cursor_varint(in);
        uint64_t id = cursor_varint(in);
        struct error ignored = { 0 };

        if (in->failed || kind >= GROUP_SET_THREAD || id > INT32_MAX ||
            (counters->cpus && !cpuset_has(&plan->cpus, (int)id)))
                return -ESTALE;

        CLEANUP(group_set_free)
        struct group_set *group_set =
                group_set_new(&counters->source, (enum group_set_kind)kind, (int)id);
        if (!group_set)
                return -ENOMEM;

        group_set->broken_ns = cursor_varint(in);
        for (size_t i = 0; i < plan->n_attrs; i++) {
                if (cursor_varint(in) == 0)
                        continue;

                int r = group_set_add_group(group_set, i, &ignored);
                if (r >= 0)
                        r = group_restore(group_set->groups[i], in, offers);
                if (r < 0)
                        return r;
        }
        return counters_add(counters, steal(group_set));
}

int counters_restore(struct counters *counters, struct cursor *in, int *fds, size_t n_fds)
{
        struct kernel *kernel = counters->source.machine->kernel;

        if (cursor_varint(in) != counters->source.plan->fingerprint)
                return -ESTALE;

        CLEANUP(free) struct offer *sorted = calloc(n_fds + 1, sizeof(*sorted));
        if (!sorted)
                return -ENOMEM;

        struct offers offers = { .sorted = sorted };
        for (size_t i = 0; i < n_fds; i++) {
                sorted[offers.n].fd = &fds[i];
                if (kernel->event_control(kernel, fds[i], PERF_EVENT_IOC_ID,
                                          (unsigned long)&sorted[offers.n].id) >= 0)
                        offers.n++;
        }
        qsort(sorted, offers.n, sizeof(*sorted), offer_compare);

        counters->read_ns = counters->complete_ns = cursor_varint(in);
        for (uint64_t n_group_sets = cursor_varint(in); n_group_sets > 0; n_group_sets--) {
                int r = group_set_restore(counters, in, &offers);
                if (r < 0)
                        return r;
        }
        for (size_t i = 0; i < counters->n_events * counters->n_rows; i++)
                reading_restore(&counters->readings[i], in);
        for (size_t i = 0; i < counters->n_events; i++)
                reading_restore(&counters->own[i], in);
        return cursor_varint(in) != counters_read_stamp(counters) || in->failed ? -ESTALE : 0;
}
