#include "daemon/sampling/unwind/unwind_client.h"

#include <limits.h>
#include <semaphore.h>

#include "daemon/base/worker.h"
#include "daemon/sampling/symbols/sandboxed.h"

enum {
        MAX_WAITING_LOADS = 256,
        SETTLE_STEP_US = 500,
};

static const struct sandboxed_program unwind_program = { "pmud-unwind", "sampling/unwind",
                                                         "some samples get no callers" };

struct unwind_client {
        struct worker *worker;
        /* Those that the worker has yet to finish. */
        atomic_uint n_jobs;
        struct job start_job;
        struct job batch_job;
        struct job stop_job;
        sem_t batch_is_done;
        sem_t has_stopped;

        /* The rest is the worker's while it has jobs. */
        struct unwind_batch *batch;
        bool batch_is_sent;
        struct holds holds;
        struct sandboxed child;
};

struct load {
        struct job job;
        struct unwind_client *client;
        struct mapped_object mapped;
};

static void submit(struct unwind_client *client, struct job *job)
{
        client->n_jobs++;
        worker_submit(client->worker, job);
}

static struct iovec stamp(struct unwind_request *request)
{
        request->size = sizeof(*request);
        request->claim.now_us = wall_clock_us();
        return (struct iovec){ request, sizeof(*request) };
}

/* Whether the child wants a debug file, whose name it then gives. */
static bool tell(struct unwind_client *client, struct unwind_request *request, int fd,
                 int second_fd, char ret_link[static NAME_MAX + 1])
{
        struct unwind_reply reply;
        struct sandboxed_exchange exchange = { .request = { stamp(request) },
                                               .fds = { fd, second_fd },
                                               .n_fds = fd < 0 ? 0 : 1 + (second_fd >= 0),
                                               .reply = { { &reply, sizeof(reply) },
                                                          { ret_link, NAME_MAX } } };

        memset(ret_link, 0, NAME_MAX + 1);
        return sandboxed_call(&client->child, &exchange) > 0;
}

static void load_object(struct unwind_client *client, const struct mapped_object *mapped)
{
        const struct object *object = mapped->object;
        bool is_file = object->kind == OBJECT_KIND_FILE;
        struct hold *hold = is_file ? holds_take(&client->holds, mapped) : NULL;
        struct unwind_request request = { .operation =
                                                  is_file ? UNWIND_LOAD_FILE : UNWIND_LOAD_VDSO,
                                          .object = object->id,
                                          .claim = { object->identity, object->since_us } };
        char link[NAME_MAX + 1];

        bool wants_link =
                tell(client, &request, hold ? hold->fd : -1, hold ? hold->debug_fd : -1, link);
        for (size_t i = 0; hold && wants_link && i < N_LINK_PLACES; i++) {
                CLEANUP(close) int fd = holds_open_linked(&client->holds, hold, link, i);

                if (fd >= 0)
                        wants_link = tell(client, &request, hold->fd, fd, link);
        }
        if (hold)
                holds_drop(hold);
}

static void run_load(struct job *job)
{
        CLEANUP(free) struct load *load = CONTAINER_OF(job, struct load, job);

        load_object(load->client, &load->mapped);
        object_unref(load->mapped.object);
        load->client->n_jobs--;
}

bool unwind_client_load(struct unwind_client *client, const struct mapped_object *mapped)
{
        struct load *load = client->n_jobs < MAX_WAITING_LOADS ? malloc(sizeof(*load)) : NULL;
        if (!load)
                return false;

        *load = (struct load){ { .work = run_load }, client, *mapped };
        object_ref(mapped->object);
        submit(client, &load->job);
        return true;
}

void unwind_client_settle(struct unwind_client *client, uint64_t deadline_ns)
{
        while (client->n_jobs > 0 && monotonic_ns() < deadline_ns)
                usleep(SETTLE_STEP_US);
}

static struct sandboxed_exchange exchange_of(struct unwind_batch *batch)
{
        batch->request.operation = UNWIND_SAMPLES;
        return (struct sandboxed_exchange){
                .request = { stamp(&batch->request),
                             { batch->mappings,
                               batch->request.n_mappings * sizeof(*batch->mappings) } },
                .fds = { batch->copies_fd },
                .n_fds = 1,
                .reply = { { &batch->reply, sizeof(batch->reply) },
                           { batch->words, sizeof(batch->words) } },
        };
}

static void take_reply(const struct unwind_client *client, struct unwind_batch *batch, ssize_t size)
{
        if (size < 0)
                batch->reply = (struct unwind_reply){ .result = (int32_t)size };
        batch->n_words = size < 0 ? 0 : (size_t)size / sizeof(uint64_t);
        batch->n_deaths = client->child.n_deaths;
}

static void run_batch(struct job *job)
{
        struct unwind_client *client = CONTAINER_OF(job, struct unwind_client, batch_job);
        struct unwind_batch *batch = client->batch;
        struct sandboxed_exchange exchange = exchange_of(batch);
        ssize_t size = -EPIPE;

        if (client->batch_is_sent)
                size = sandboxed_finish(&client->child, &exchange);
        else if (batch->n_deaths == client->child.n_deaths)
                size = sandboxed_call(&client->child, &exchange);
        take_reply(client, batch, size);
        client->n_jobs--;
        sem_post(&client->batch_is_done);
}

/* Waking the worker twice would cost as much as the unwinding, so mostly it is left asleep. */
bool unwind_client_send(struct unwind_client *client, struct unwind_batch *batch, int wait_ms)
{
        struct sandboxed_exchange exchange = exchange_of(batch);
        bool is_sent = client->n_jobs == 0 && batch->n_deaths == client->child.n_deaths &&
                       client->child.pid > 0 && sandboxed_send(&client->child, &exchange) == 0;

        ssize_t size = is_sent ? sandboxed_receive(&client->child, &exchange, wait_ms) : -EAGAIN;
        if (size >= 0) {
                take_reply(client, batch, size);
                return true;
        }

        client->batch = batch;
        client->batch_is_sent = is_sent;
        submit(client, &client->batch_job);
        return false;
}

bool unwind_client_wait(struct unwind_client *client, uint64_t deadline_ns)
{
        const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
                                           (long)(deadline_ns % NS_PER_S) };

        return (deadline_ns == 0
                        ? sem_trywait(&client->batch_is_done)
                        : sem_clockwait(&client->batch_is_done, CLOCK_MONOTONIC, &deadline)) == 0;
}

static void start_child(struct job *job)
{
        struct unwind_client *client = CONTAINER_OF(job, struct unwind_client, start_job);

        tell(client, &(struct unwind_request){ .operation = UNWIND_LOAD_FILE }, -1, -1,
             (char[NAME_MAX + 1]){ 0 });
        client->n_jobs--;
}

static void stop_child(struct job *job)
{
        struct unwind_client *client = CONTAINER_OF(job, struct unwind_client, stop_job);

        sandboxed_stop(&client->child);
        sem_post(&client->has_stopped);
}

struct unwind_client *unwind_client_new(struct worker *worker, struct priv *priv, pid_t pid)
{
        struct unwind_client *client = calloc(1, sizeof(*client));
        if (!client)
                return NULL;

        client->worker = worker;
        client->child.program = &unwind_program;
        client->start_job.work = start_child;
        client->batch_job.work = run_batch;
        client->stop_job.work = stop_child;
        sem_init(&client->batch_is_done, 0, 0);
        sem_init(&client->has_stopped, 0, 0);
        holds_init(&client->holds, priv, pid);
        submit(client, &client->start_job);
        return client;
}

void unwind_client_free(struct unwind_client *client)
{
        if (!client)
                return;

        submit(client, &client->stop_job);
        TEMP_FAILURE_RETRY(sem_wait(&client->has_stopped));
        holds_clear(&client->holds);
        sem_destroy(&client->batch_is_done);
        sem_destroy(&client->has_stopped);
        free(client);
}
