#include "tests/unit/session/simulation.h"

#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "daemon/config/json.h"
#include "daemon/priv/priv.h"

static struct priv *priv;
static pid_t sleeper;

struct call {
        struct request request;
        struct simulation *simulation;
        bool is_finished;
        struct outcome outcome;
        struct result *result;
};

int simulations_begin(void **state)
{
        struct error err;

        /* Each simulation has a store, and a disk would spend most of the time syncing them. */
        setenv("TMPDIR", "/dev/shm", 1);

        int r = priv_new(&priv, &err);
        sleeper = fork();
        if (sleeper == 0) {
                prctl(PR_SET_PDEATHSIG, SIGKILL);
                pause();
                _exit(EXIT_SUCCESS);
        }
        return sleeper < 0 ? -errno : r;
}

int simulations_end(void **state)
{
        kill(sleeper, SIGKILL);
        waitpid(sleeper, NULL, 0);
        priv_free(priv);
        return 0;
}

static void simulation_connect(struct simulation *simulation)
{
        static const struct listener deaf = { 0 };
        struct peer peer;
        int pair[2];

        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
        assert_int_equal(peer_identify(&peer, pair[0]), 0);
        assert_int_equal(client_new(&simulation->client, simulation->manager, &peer, &deaf, NULL,
                                    &simulation->error),
                         0);
        peer_clear(&peer);
        close(pair[0]);
        close(pair[1]);
}

void simulation_begin(struct simulation *simulation, const struct fake_machine *description)
{
        char path[256];

        *simulation = (struct simulation){ rig_on(description), event_base_new(),
                                           .task = { 0, sleeper, sleeper } };
        snprintf(path, sizeof(path), "%s/db", simulation->rig.fake->root);
        assert_int_equal(store_open(&simulation->store, simulation->loop, path, &simulation->error),
                         0);

        struct manager_setup setup = {
                .runtime = { .loop = simulation->loop,
                             .machine = simulation->rig.machine,
                             .priv = priv,
                             .store = simulation->store },
                .decode_config = config_from_text,
                .descriptor_budget = SIZE_MAX,
        };
        assert_int_equal(manager_new(&simulation->manager, &setup, &(struct policy){ 0 }), 0);
        simulation_connect(simulation);
}

static void on_done(void *is_done)
{
        *(bool *)is_done = true;
}

void simulation_cleanup(struct simulation *simulation)
{
        bool is_done = false;

        client_hang_up(simulation->client);
        manager_shutdown(simulation->manager, false, on_done, &is_done);
        while (!is_done)
                event_base_loop(simulation->loop, EVLOOP_ONCE);
        manager_free(simulation->manager);
        store_free(simulation->store);
        event_base_free(simulation->loop);
        rig_cleanup(&simulation->rig);
}

static void on_finish(struct request *request, const struct answer *answer)
{
        struct call *call = CONTAINER_OF(request, struct call, request);

        call->is_finished = true;
        call->simulation->error = answer->error ? *answer->error : (struct error){ 0 };
        call->outcome.session = answer->error ? 0 : answer->session;
        call->result = answer->result ? result_copy(answer->result) : NULL;
        call->outcome.n_counters = MIN(answer->n_counters, ARRAY_SIZE(call->outcome.counters));
        for (size_t i = 0; i < call->outcome.n_counters; i++)
                call->outcome.counters[i] = answer->counters[i];
}

static void on_waiting(struct request *request)
{
}

static struct request *call_begin(struct call *call, struct simulation *simulation)
{
        *call = (struct call){ { on_finish, on_waiting }, simulation };
        return &call->request;
}

static struct outcome call_await(struct call *call)
{
        while (!call->is_finished)
                event_base_loop(call->simulation->loop, EVLOOP_ONCE);
        result_free(call->result);
        return call->outcome;
}

static struct config *config_parse(struct simulation *simulation, const char *target,
                                   const char *members)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct config *config;

        buffer_add_format(&text, "{%s, 'interval_ms': 60000, 'target': ", members);
        if (target[0] == '{')
                buffer_add_format(&text, "%s}", target);
        else if (string_equal(target, "task"))
                buffer_add_format(&text, "{'pid': %d}}", sleeper);
        else
                buffer_add_text(&text, string_equal(target, "self") ? "{'self': true}}"
                                                                    : "{'cpus': 'all'}}");
        for (char *quote = text.data; (quote = strchr(quote, '\''));)
                *quote = '"';
        if (config_from_text(&config, text.data, &simulation->error) < 0)
                fail_msg("%s: %s", text.data, simulation->error.message);
        return config;
}

uint64_t simulation_try(struct simulation *simulation, const char *target, const char *format, ...)
{
        char members[2048];
        va_list arguments;
        struct call call;

        va_start(arguments, format);
        vsnprintf(members, sizeof(members), format, arguments);
        va_end(arguments);

        client_stage(simulation->client, call_begin(&call, simulation), NULL,
                     config_parse(simulation, target, members));
        struct session_ref ref = { call_await(&call).session };
        if (ref.id == 0)
                return 0;

        client_start(simulation->client, call_begin(&call, simulation), &ref, 0);
        return call_await(&call).session;
}

void simulation_run(struct simulation *simulation, unsigned n_ms)
{
        fake_kernel_run(simulation->rig.fake, n_ms, simulation->task);
}

struct result *simulation_stop(struct simulation *simulation, uint64_t session)
{
        struct call call;

        client_stop(simulation->client, call_begin(&call, simulation),
                    &(struct session_ref){ session });
        while (!call.is_finished)
                event_base_loop(simulation->loop, EVLOOP_ONCE);
        if (!call.result)
                fail_msg("%s", simulation->error.message);
        return call.result;
}

struct outcome simulation_descriptors(struct simulation *simulation, uint64_t session)
{
        struct call call;

        client_descriptors(simulation->client, call_begin(&call, simulation),
                           &(struct session_ref){ session }, gettid(), true);

        struct outcome outcome = call_await(&call);
        if (outcome.session == 0)
                fail_msg("%s", simulation->error.message);
        return outcome;
}

void simulation_pin(struct simulation *simulation, const char *name)
{
        const struct pmu_event *event = rig_parse(&simulation->rig, name);
        struct kernel *kernel = &simulation->rig.fake->kernel;
        struct cpuset cpus;

        for (size_t i = 0; i < event->n_encodings; i++) {
                struct perf_event_attr attr = event->encodings[i].attr;

                attr.pinned = 1;
                machine_pmu_cpus(simulation->rig.machine, event->encodings[i].pmu, &cpus);
                CPUSET_FOREACH(cpu, &cpus)
                        assert_true(kernel->event_open(kernel, &attr, (struct place){ cpu, -1, -1 },
                                                       -1) >= 0);
        }
}

const struct fake_event *simulation_find(struct simulation *simulation, int cpu, bool sampled)
{
        const struct fake_kernel *fake = simulation->rig.fake;

        for (size_t i = fake->n_events; i-- > 0;) {
                const struct fake_event *event = fake->events[i];

                if (fake_event_is_counting(event) && event->pmu->kind == PMU_CORE &&
                    event->place.cpu == cpu && (event->attr.sample_period > 0) == sampled)
                        return event;
        }
        fail_msg("no such event counts on CPU %d", cpu);
        return NULL;
}
