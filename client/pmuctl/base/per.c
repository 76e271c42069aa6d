#include "client/pmuctl/base/session_id.h"

static int option_per(void *chosen, const char *per, struct error *err)
{
        const char **member = chosen;

        if (*member && !string_equal(*member, per))
                return error_set(err, ERROR_USAGE, "the counts are per %s already", *member);
        *member = per;
        return 0;
}

const struct option_spec per_specs[] = {
        { 'A', "no-aggr", NULL, option_per, 0, "show each CPU", .implied = "cpu" },
        { 0, "per-core", NULL, option_per, 0, "show each physical core", .implied = "core" },
        { 0, "per-die", NULL, option_per, 0, "show each die", .implied = "die" },
        { 0, "per-socket", NULL, option_per, 0, "show each socket", .implied = "socket" },
        { 0, "per-node", NULL, option_per, 0, "show each NUMA node", .implied = "node" },
        { 0 },
};

static int check_grouped(const struct rpc_result *result, const char *per, struct error *err)
{
        FIELD_FOREACH(event, result, events) {
                const struct rpc_cpu_count *part = field_item(event, cpus, 0);

                if (!field(event, cpus))
                        return error_set(err, ERROR_UNSUPPORTED,
                                         "--per-%s needs a run on CPUs or a cgroup", per);
                if (part && !field(part, group)) {
                        error_hint(err, "-A shows each CPU.");
                        return error_set(err, ERROR_UNSUPPORTED,
                                         "the run is from an older pmud, which kept no topology");
                }
        }
        return 0;
}

int per_call(struct cli *cli, const char *id, const char *per, struct rpc_call call,
             struct error *err)
{
        bool groups = per && !string_equal(per, "cpu");

        int r = session_id_parse(cli, id, &call.params, err);
        if (r == 0) {
                field_set_text(call.params, per, groups ? per : NULL);
                r = cli_call(cli, call, err);
        }
        json_unref(call.params);
        return r == 0 && groups ? check_grouped(*call.ret, per, err) : r;
}
