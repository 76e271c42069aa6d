#include "daemon/count/group.h"

enum {
        READ_ATTEMPTS = 3,
};

struct group *group_new(struct kernel *kernel, const struct group_attrs *attrs)
{
        struct group *group =
                calloc(1, sizeof(*group) + attrs->n_members * sizeof(*group->members));
        if (!group)
                return NULL;

        group->kernel = kernel;
        group->attrs = attrs;
        for (size_t i = 0; i < attrs->n_members; i++)
                group->members[i].fd = -1;
        return group;
}

void group_free(struct group *group)
{
        if (!group)
                return;

        read_timer_free(group->timer);
        read_timer_free(group->next_timer);
        /* The leader goes last: without it the others would begin to count. */
        for (size_t i = group->attrs->n_members; i-- > 0;)
                if (group->members[i].fd >= 0)
                        group->kernel->event_close(group->kernel, group->members[i].fd);
        free(group);
}

static int filter_set(struct kernel *kernel, int fd, const struct plan *plan, size_t event,
                      struct error *err)
{
        const char *filter = event == NO_EVENT ? NULL : plan->events[event].request.filter;
        int r = filter ? kernel->event_control(kernel, fd, PERF_EVENT_IOC_SET_FILTER,
                                               (unsigned long)filter)
                       : 0;

        if (r >= 0)
                return 0;
        if (r != -EINVAL && r != -ENOENT)
                return error_set(err, ERROR_INTERNAL, "cannot set the filter of '%s': %s",
                                 plan->list.events[event].name, strerror(-r));

        error_hint(err, "A filter looks like 'fd == 1 && count > 512'. The tracepoint's fields are "
                        "in its 'format' file below /sys/kernel/tracing/events.");
        error_format(err, ERROR_INVALID_PARAMS, "the kernel refuses the filter '%.200s' for '%s'",
                     filter, plan->list.events[event].name);
        /* -EINVAL would be taken for a race with a fork, and tried again. */
        return -EBADMSG;
}

int group_open(struct group *group, const struct machine *machine, const struct plan *plan,
               struct place place, bool exec_ahead, struct error *err)
{
        for (size_t i = 0; i < group->attrs->n_members; i++) {
                const struct member_attr *member = &group->attrs->members[i];
                struct perf_event_attr attr = member->attr;

                attr.enable_on_exec &= exec_ahead;
                int fd = group->kernel->event_open(group->kernel, &attr, place,
                                                   group->members[0].fd);
                if (fd >= 0) {
                        group->members[i].fd = fd;
                        int r = filter_set(group->kernel, fd, plan, member->event, err);
                        if (r < 0)
                                return r;
                        continue;
                }

                /* A dummy fails for the same causes as the events that it serves. */
                const struct plan_member *first = &plan->groups[0].members[0];
                size_t event = member->encoding ? member->event : first->event;
                event_explain_failure(machine, &plan->list.events[event],
                                      member->encoding ?: first->encoding, place, fd, err);
                return fd;
        }
        return 0;
}

void group_switch(struct group *group, bool on)
{
        group->kernel->event_control(group->kernel, group->members[0].fd,
                                     on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int group_identify(struct group *group)
{
        int r = 0;

        for (size_t i = 0; r >= 0 && i < group->attrs->n_members; i++)
                if (group->members[i].id == 0)
                        r = group->kernel->event_control(group->kernel, group->members[i].fd,
                                                         PERF_EVENT_IOC_ID,
                                                         (unsigned long)&group->members[i].id);
        return r;
}

/* A counter that a client holds can be reset. It then adds nothing until it has caught up. */
static uint64_t advance(uint64_t *last, uint64_t now)
{
        uint64_t delta = counter_rise(*last, now);

        *last += delta;
        return delta;
}

static void group_take(struct group *group, size_t index, const struct group_record *record,
                       size_t position, struct group_delta *delta)
{
        struct group_member *member = &group->members[index];
        bool has_lost = group->attrs->members[0].attr.read_format & PERF_FORMAT_LOST;
        const uint64_t *values = record->values + position * (has_lost ? 2 : 1);

        delta->members[index].raw = advance(&member->raw, values[0]);
        delta->members[index].lost = has_lost ? advance(&member->lost, values[1]) : 0;
}

static ssize_t member_read(struct group *group, size_t index, struct group_record *record)
{
        ssize_t size = -ECHILD;

        for (int i = 0; size == -ECHILD && i < READ_ATTEMPTS; i++)
                size = group->kernel->event_read(group->kernel, group->members[index].fd, record,
                                                 sizeof(*record));
        return size;
}

bool group_has_fallen_apart(struct group *group)
{
        struct group_record record;

        return member_read(group, 0, &record) > 0 && record.n_members < group->attrs->n_members;
}

enum group_state group_read(struct group *group, struct group_delta *ret)
{
        size_t n_members = group->attrs->n_members;
        struct read_timer *source = steal(group->source);
        struct group_record record;
        ssize_t size = sizeof(record);

        /* The limit was lowered under its timer. Turning it on again ends the throttling. */
        if (group->was_throttled) {
                group->was_throttled = false;
                group_switch(group, false);
                return GROUP_FAILED;
        }

        if (source)
                read_timer_take(source, &record);
        else
                size = member_read(group, 0, &record);
        if (size <= 0)
                return size == -ECHILD ? GROUP_CHANGING : GROUP_FAILED;

        ret->enabled_ns = advance(&group->enabled_ns, record.enabled_ns);
        ret->running_ns = advance(&group->running_ns, record.running_ns);
        if (record.n_members >= n_members) {
                for (size_t i = 0; i < n_members; i++)
                        group_take(group, i, &record, i, ret);
                return GROUP_COUNTING;
        }

        /* Each member is now a group of its own, and still has its last value. */
        for (size_t i = 0; i < n_members; i++) {
                ret->members[i].raw = ret->members[i].lost = 0;
                if (member_read(group, i, &record) > 0 && record.n_members == 1)
                        group_take(group, i, &record, 0, ret);
        }
        return GROUP_BROKEN;
}
