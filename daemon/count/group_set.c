#include "daemon/count/group_set.h"

#include "daemon/sampling/ring/rings.h"

static const struct perf_event_attr *leader_attr(const struct stream *stream)
{
        return &stream->attrs->members[0].attr;
}

int rings_new(struct rings **ret, const struct counter_source *source, struct error *err)
{
        return rings_create(ret,
                            &(struct rings_setup){
                                    source->machine, source->budget, 128 << 10,
                                    source->plan->ring_bytes, source->plan->ring_is_fixed,
                                    source->plan->copies_stacks ? leader_attr : NULL,
                                    source->plan->switch_ring_bytes, source->plan->wait_ring_bytes,
                                    source->plan->records_cgroups },
                            err);
}

struct group_set *group_set_new(const struct counter_source *source, enum group_set_kind kind,
                                int id)
{
        const struct plan *plan = source->plan;

        CLEANUP(group_set_free)
        struct group_set *group_set =
                calloc(1, sizeof(*group_set) + plan->n_attrs * sizeof(struct group *));
        if (!group_set)
                return NULL;

        group_set->source = source;
        group_set->kind = kind;
        group_set->id = id;
        if (kind == GROUP_SET_THREAD) {
                group_set->readings =
                        calloc(MAX(plan->list.n_events, 1), sizeof(*group_set->readings));
                if (!group_set->readings)
                        return NULL;
        }
        return steal(group_set);
}

void group_set_free(struct group_set *group_set)
{
        if (!group_set)
                return;

        for (size_t i = 0; i < group_set->source->plan->n_attrs; i++)
                group_free(group_set->groups[i]);
        budget_refund(group_set->source->budget, NULL, group_set->n_descriptors);
        free(group_set->readings);
        free(group_set);
}

int group_set_add_group(struct group_set *group_set, size_t attrs, struct error *err)
{
        const struct counter_source *source = group_set->source;
        const struct group_attrs *drawn = &source->plan->attrs[attrs];

        int r = budget_draw(source->budget, drawn->n_members, err);
        if (r < 0)
                return r;

        group_set->n_descriptors += drawn->n_members;
        group_set->groups[attrs] = group_new(source->machine->kernel, drawn);
        return group_set->groups[attrs] ? 0 : error_no_memory(err);
}

static enum group_set_kind attrs_group_set_kind(const struct group_attrs *attrs,
                                                const struct plan *plan)
{
        if (plan_is_for_task(plan))
                return attrs->scope == SCOPE_THREAD ? GROUP_SET_THREAD : GROUP_SET_TASK;
        return attrs->pmu && attrs->pmu->kind == PMU_UNCORE ? GROUP_SET_UNCORE : GROUP_SET_CPU;
}

static int attach_to_rings(struct rings *rings, int fd, const struct group_attrs *attrs,
                           struct place place, struct error *err)
{
        if (!attrs->stack_takers)
                return rings_attach(rings, fd, attrs, place, err);

        int r = rings_attach_switches(rings, fd, attrs, place, err);
        for (unsigned i = 0; r >= 0 && i < N_STACK_TAKERS; i++)
                r = rings_open_taker(rings, &attrs->stack_takers[i].member.attr,
                                     &attrs->stack_takers[i].attrs, place, i, err);
        return r;
}

int group_set_open(struct group_set **ret, const struct counter_source *source,
                   enum group_set_kind kind, int id, const struct cpuset *pmu_cpus, unsigned flags,
                   struct error *err)
{
        const struct plan *plan = source->plan;
        struct place place = { .tid = pmu_cpus ? -1 : id, .cgroup_fd = source->cgroup_fd };

        CLEANUP(group_set_free) struct group_set *group_set = group_set_new(source, kind, id);
        if (!group_set)
                return error_no_memory(err);

        for (size_t i = 0; i < plan->n_attrs; i++) {
                if (attrs_group_set_kind(&plan->attrs[i], plan) != kind ||
                    (plan->attrs[i].sampling && !source->rings) ||
                    (pmu_cpus && !cpuset_has(&pmu_cpus[i], id)) ||
                    ((flags & GROUP_SET_WITHOUT_PROCESS) && plan->attrs[i].scope == SCOPE_PROCESS))
                        continue;

                place.cpu = pmu_cpus ? id : plan->attrs[i].cpu;
                int r = group_set_add_group(group_set, i, err);
                if (r >= 0)
                        r = group_open(group_set->groups[i], source->machine, plan, place,
                                       flags & GROUP_SET_AWAITS_EXEC, err);
                if (r >= 0 && plan->attrs[i].sampling)
                        r = attach_to_rings(source->rings, group_set->groups[i]->members[0].fd,
                                            &plan->attrs[i], place, err);
                if (r < 0)
                        return r;
        }

        *ret = steal(group_set);
        return 0;
}

int group_set_list_add(struct group_set_list *list, struct group_set *group_set)
{
        struct group_set **slot =
                array_append(&list->group_sets, &list->n_group_sets, sizeof(struct group_set *));
        if (!slot) {
                group_set_free(group_set);
                return -ENOMEM;
        }
        *slot = group_set;
        return 0;
}

void group_set_list_clear(struct group_set_list *list)
{
        for (size_t i = 0; i < list->n_group_sets; i++)
                group_set_free(list->group_sets[i]);
        free(list->group_sets);
        *list = (struct group_set_list){ 0 };
}
