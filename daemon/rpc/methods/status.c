/* What needs /proc is gathered on a worker. The rest is read afterwards, so that it is fresh. */

#include "daemon/rpc/methods/table.h"
#include "daemon/rpc/session_json.h"

struct status_job {
        struct job job;
        struct call *call;
        struct priv *priv;
        bool wants_outsiders;

        bool has_outsiders;
        struct outsider *outsiders;
        size_t n_outsiders;
        /* 0 where unknown. */
        uint64_t memory_bytes;
        uint64_t n_descriptors;
};

static uint64_t measure_memory(void)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };

        if (buffer_add_path(&text, "/proc/self/statm", 0, 4096) < 0)
                return 0;

        const char *resident = text.data + strcspn(text.data, " ");
        return strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t count_descriptors(void)
{
        CLEANUP(free) int *fds = NULL;
        size_t n = 0;

        /* One of them was the directory. */
        return procfs_list(&fds, &n, -1, "/proc/self/fd") >= 0 && n > 0 ? n - 1 : 0;
}

static void gather(struct job *job)
{
        struct status_job *status = CONTAINER_OF(job, struct status_job, job);

        if (status->wants_outsiders)
                status->has_outsiders =
                        outsiders_find(status->priv, &status->outsiders, &status->n_outsiders) >= 0;
        status->memory_bytes = measure_memory();
        status->n_descriptors = count_descriptors();
}

static void write_outsiders(struct json_writer *json, const struct status_job *status)
{
        if (!status->has_outsiders) {
                json_put_null(json, "outsiders");
                return;
        }

        JSON_OBJECTS_FOREACH(i, json, "outsiders", status->n_outsiders) {
                const struct outsider *outsider = &status->outsiders[i];

                json_put_i64(json, "pid", outsider->pid);
                json_put_u64(json, "uid", outsider->uid);
                json_put_text(json, "name", outsider->name,
                              strnlen(outsider->name, sizeof(outsider->name)));
                json_put_u64(json, "counters", outsider->n_counters);
        }
}

static void write_store(struct json_writer *json, struct store *store)
{
        struct store_health health;

        store_health(store, &health);
        json_begin_object(json, "store");
        json_put_bool(json, "healthy", !health.problem[0]);
        json_put_string(json, "problem", health.problem[0] ? health.problem : NULL);
        json_put_string(json, "path", health.path);
        json_put_u64(json, "file_bytes", health.file_bytes);
        json_put_u64(json, "sessions", health.n_sessions);
        json_put_u64(json, "backlog_bytes", health.backlog_bytes);
        json_put_bool(json, "exhausted", health.exhausted);
        json_end_object(json);
}

static void write_helper(struct json_writer *json, struct priv *priv)
{
        pid_t pid = priv_pid(priv);

        json_begin_object(json, "helper");
        json_put_string(json, "state", pid == 0 ? "none" : priv_is_alive(priv) ? "alive" : "dead");
        json_put_u64_if(json, "pid", pid > 0, (uint64_t)pid);
        json_end_object(json);
}

static void write_cost(struct json_writer *json, const struct status_job *status)
{
        struct manager_health health;

        manager_health(status->call->services->manager, &health);
        json_begin_object(json, "cost");
        json_put_u64(json, "cpu_ns", pid_cpu_ns(getpid()) + pid_cpu_ns(priv_pid(status->priv)));
        json_put_u64_if(json, "memory_bytes", status->memory_bytes > 0, status->memory_bytes);
        json_put_u64_if(json, "descriptors", status->n_descriptors > 0, status->n_descriptors);
        json_put_u64(json, "counters", health.n_counters);
        json_put_u64(json, "drains", health.drains.n_drains);
        json_put_u64(json, "missed_drains", health.drains.n_missed);
        json_put_u64(json, "max_drain_delay_ns", health.drains.max_delay_ns);
        json_end_object(json);
}

static void write_status(struct json_writer *json, const struct status_job *status,
                         const struct holder *holders, size_t n_holders)
{
        const struct server_state *shared = status->call->connection->shared;
        size_t n_running = 0;

        while (n_running < n_holders && holders[n_running].state != STATE_QUEUED)
                n_running++;
        holders_write(json, "running", holders, n_running);
        holders_write(json, "queue", holders ? holders + n_running : NULL, n_holders - n_running);
        write_outsiders(json, status);
        write_store(json, shared->services.store);
        write_helper(json, status->priv);
        json_put_u64(json, "connections", shared->admitted.n_members);
        write_cost(json, status);
        json_put_string(json, "version", PMUD_VERSION);
        json_put_i64(json, "pid", getpid());
        json_put_u64(json, "uptime_ns", monotonic_ns() - shared->started_ns);
}

static void on_gathered(struct job *job)
{
        struct status_job *status = CONTAINER_OF(job, struct status_job, job);
        /* NULL if the caller has hung up meanwhile. The answer then goes nowhere. */
        const struct client *client = status->call->connection->client;
        CLEANUP(free) struct holder *holders = NULL;
        size_t n_holders = 0;
        struct error err = { 0 };

        if (client && holders_gather(client, NULL, &holders, &n_holders) < 0) {
                (void)error_no_memory(&err);
                call_fail(status->call, &err);
        } else {
                write_status(call_begin_result(status->call), status, holders, n_holders);
                call_end_result(status->call);
        }
        free(status->outsiders);
        free(status);
}

int status_run(struct call *call, json_object *params, struct error *err)
{
        struct status_job *status = malloc(sizeof(*status));
        if (!status)
                return error_no_memory(err);

        *status = (struct status_job){
                .job = { .work = gather, .done = on_gathered },
                .call = call,
                .priv = call->services->priv,
                .wants_outsiders = client_role(call->connection->client) == ROLE_OPERATOR &&
                                   field_flag(params, "outsiders", true),
        };
        worker_submit_for(call->services->housekeeper, &status->job, call->connection->member.uid);
        return 0;
}
