#include "daemon/pmu/site.h"

#include "daemon/pmu/rings.h"

struct site *site_new(const struct site_source *source, enum site_kind kind, int id)
{
        const struct plan *plan = source->plan;

        CLEANUP(site_free)
        struct site *site = calloc(1, sizeof(*site) + plan->n_blueprints * sizeof(struct group *));
        if (!site)
                return NULL;

        site->source = source;
        site->kind = kind;
        site->id = id;
        if (kind == SITE_THREAD) {
                site->readings = calloc(MAX(plan->list.n_events, 1), sizeof(*site->readings));
                if (!site->readings)
                        return NULL;
        }
        return steal(site);
}

void site_free(struct site *site)
{
        if (!site)
                return;

        for (size_t i = 0; i < site->source->plan->n_blueprints; i++)
                group_free(site->groups[i]);
        budget_refund(site->source->budget, NULL, site->n_descriptors);
        free(site->readings);
        free(site);
}

int site_add_group(struct site *site, size_t blueprint, struct error *err)
{
        const struct site_source *source = site->source;
        const struct blueprint *drawn = &source->plan->blueprints[blueprint];

        int r = budget_draw(source->budget, drawn->n_members, err);
        if (r < 0)
                return r;

        site->n_descriptors += drawn->n_members;
        site->groups[blueprint] = group_new(source->machine->kernel, drawn);
        return site->groups[blueprint] ? 0 : error_no_memory(err);
}

static enum site_kind blueprint_site_kind(const struct blueprint *blueprint,
                                          const struct plan *plan)
{
        if (plan_is_for_task(plan))
                return blueprint->scope == SCOPE_THREAD ? SITE_THREAD : SITE_TASK;
        return blueprint->pmu && blueprint->pmu->kind == PMU_UNCORE ? SITE_UNCORE : SITE_CPU;
}

int site_open(struct site **ret, const struct site_source *source, enum site_kind kind, int id,
              const struct cpuset *pmu_cpus, unsigned flags, struct error *err)
{
        const struct plan *plan = source->plan;
        struct place place = { .tid = pmu_cpus ? -1 : id, .cgroup_fd = source->cgroup_fd };

        CLEANUP(site_free) struct site *site = site_new(source, kind, id);
        if (!site)
                return error_no_memory(err);

        for (size_t i = 0; i < plan->n_blueprints; i++) {
                if (blueprint_site_kind(&plan->blueprints[i], plan) != kind ||
                    (pmu_cpus && !cpuset_has(&pmu_cpus[i], id)) ||
                    ((flags & SITE_WITHOUT_PROCESS) && plan->blueprints[i].scope == SCOPE_PROCESS))
                        continue;

                place.cpu = pmu_cpus ? id : plan->blueprints[i].cpu;
                int r = site_add_group(site, i, err);
                if (r >= 0)
                        r = group_open(site->groups[i], source->machine, plan, place,
                                       flags & SITE_AWAITS_EXEC, err);
                if (r >= 0 && plan->blueprints[i].sampling)
                        r = rings_attach(source->rings, site->groups[i], place, err);
                if (r < 0)
                        return r;
        }

        *ret = steal(site);
        return 0;
}

int site_list_add(struct site_list *list, struct site *site)
{
        struct site **slot = array_append(&list->sites, &list->n_sites, sizeof(struct site *));
        if (!slot) {
                site_free(site);
                return -ENOMEM;
        }
        *slot = site;
        return 0;
}

void site_list_clear(struct site_list *list)
{
        for (size_t i = 0; i < list->n_sites; i++)
                site_free(list->sites[i]);
        free(list->sites);
        *list = (struct site_list){ 0 };
}
