#include "daemon/model/aggregation.h"

const char *const aggregation_names[] = {
        [PER_CPU] = "cpu",       [PER_CORE] = "core", [PER_DIE] = "die",
        [PER_SOCKET] = "socket", [PER_NODE] = "node",
};

void topology_add_cpu(struct buffer *topology, const struct cpu_ids *ids)
{
        if (ids)
                buffer_add_format(topology, "%" PRIu64 ".%" PRIu64 ".%" PRIu64 ".%" PRIu64,
                                  ids->socket, ids->die, ids->core, ids->node);
        buffer_add_text(topology, ",");
}

/* Names the group of the CPU with which the topology begins, and gives what follows it. */
static const char *group_take_name(struct cpu_group *group, const char *topology,
                                   enum aggregation per)
{
        const char *end = strchrnul(topology, ',');
        uint64_t ids[4];
        size_t n_ids = 0;

        for (char *after; n_ids < ARRAY_SIZE(ids) && topology < end; topology = after + 1)
                ids[n_ids++] = strtoull(topology, &after, 10);

        if (n_ids < ARRAY_SIZE(ids))
                strcpy(group->name, "unknown");
        else if (per == PER_NODE)
                sprintf(group->name, "N%" PRIu64, ids[3]);
        else if (per == PER_SOCKET)
                sprintf(group->name, "S%" PRIu64, ids[0]);
        else if (per == PER_DIE)
                sprintf(group->name, "S%" PRIu64 "-D%" PRIu64, ids[0], ids[1]);
        else
                sprintf(group->name, "S%" PRIu64 "-D%" PRIu64 "-C%" PRIu64, ids[0], ids[1], ids[2]);
        return *end ? end + 1 : end;
}

int cpu_groups_init(struct cpu_groups *groups, const struct result *result, enum aggregation per)
{
        const char *topology = result->topology;

        groups->groups = calloc(result->n_rows + 1, sizeof(*groups->groups));
        groups->of_row = calloc(result->n_rows + 1, sizeof(*groups->of_row));
        if (!groups->groups || !groups->of_row)
                return -ENOMEM;

        for (size_t row = 0; row < result->n_rows; row++) {
                struct cpu_group *next = &groups->groups[groups->n_groups];
                size_t index = 0;

                next->first_cpu = result->cpus[row];
                topology = group_take_name(next, topology, per);
                while (!string_equal(groups->groups[index].name, next->name))
                        index++;
                groups->of_row[row] = index;
                groups->n_groups += index == groups->n_groups;
        }
        return 0;
}

void cpu_groups_clear(struct cpu_groups *groups)
{
        free(groups->groups);
        free(groups->of_row);
}

struct count *cpu_groups_sum(const struct cpu_groups *groups, const struct result *layout,
                             const struct count *grid)
{
        struct count *sums = counts_new(layout->n_events * groups->n_groups);

        for (size_t event = 0; sums && event < layout->n_events; event++)
                for (size_t row = 0; row < layout->n_rows; row++)
                        count_include(&sums[event * groups->n_groups + groups->of_row[row]],
                                      &grid[event * layout->n_rows + row]);
        return sums;
}
