#include "daemon/sampling/unwind/courier.h"

#include <semaphore.h>

#include "daemon/base/worker.h"
#include "daemon/sampling/symbols/sandboxed.h"
#include "proto/cpuset.h"

enum {
        MAX_WAITING_LOADS = 256
};

static const struct sandboxed_program unwind_program = { "pmud-unwind", "sampling/unwind",
                                                         "some samples get no callers" };

struct courier {
        struct worker *worker;
        atomic_uint n_waiting_loads;
        struct job start_job;
        struct job stop_job;
        sem_t has_stopped;
        struct job batch_job;
        struct unwind_batch *batch;
        sem_t batch_is_done;

        /* The rest is the thread's. */
        struct holds holds;
        struct sandboxed child;
        /* The rings that the present child has mapped. */
        struct cpuset rings;
};

struct load {
        struct job job;
        struct courier *courier;
        struct mapped_object mapped;
};

/* Gives the size of what follows the reply. */
static ssize_t ask(struct courier *courier, struct unwind_request *request,
                   struct sandboxed_exchange exchange)
{
        request->size = sizeof(*request);
        request->claim.now_us = wall_clock_us();
        exchange.request[0] = (struct iovec){ request, sizeof(*request) };

        ssize_t size = sandboxed_call(&courier->child, &exchange);
        if (size < 0)
                courier->rings = (struct cpuset){ 0 };
        return size;
}

static int tell(struct courier *courier, struct unwind_request *request, int fd, int second_fd)
{
        struct unwind_reply reply;
        struct sandboxed_exchange exchange = { .fds = { fd, second_fd },
                                               .n_fds = fd < 0 ? 0 : 1 + (second_fd >= 0),
                                               .reply = { { &reply, sizeof(reply) } } };

        return ask(courier, request, exchange) < 0 || reply.result != 0 ? -EPIPE : 0;
}

static void load_object(struct courier *courier, const struct mapped_object *mapped)
{
        const struct object *object = mapped->object;
        bool is_file = object->kind == OBJECT_KIND_FILE;
        struct hold *hold = is_file ? holds_take(&courier->holds, mapped) : NULL;

        tell(courier,
             &(struct unwind_request){ .operation = is_file ? UNWIND_LOAD_FILE : UNWIND_LOAD_VDSO,
                                       .object = object->id,
                                       .claim = { object->identity, object->since_us } },
             hold ? hold->fd : -1, hold ? hold->debug_fd : -1);
        if (hold)
                holds_drop(hold);
}

static void run_load(struct job *job)
{
        CLEANUP(free) struct load *load = CONTAINER_OF(job, struct load, job);

        load_object(load->courier, &load->mapped);
        object_unref(load->mapped.object);
        load->courier->n_waiting_loads--;
}

bool courier_load(struct courier *courier, const struct mapped_object *mapped)
{
        struct load *load =
                courier->n_waiting_loads < MAX_WAITING_LOADS ? malloc(sizeof(*load)) : NULL;
        if (!load)
                return false;

        *load = (struct load){ { .work = run_load }, courier, *mapped };
        object_ref(mapped->object);
        courier->n_waiting_loads++;
        worker_submit(courier->worker, &load->job);
        return true;
}

static int map_ring(struct courier *courier, const struct unwind_batch *batch)
{
        struct unwind_request request = { .operation = UNWIND_MAP_RING,
                                          .cpu = batch->request.cpu,
                                          .ring_bytes = batch->request.ring_bytes };

        if (cpuset_has(&courier->rings, (int)request.cpu))
                return 0;

        int r = tell(courier, &request, batch->ring_fd, -1);
        if (r == 0)
                cpuset_add(&courier->rings, (int)request.cpu);
        return r;
}

static ssize_t unwind(struct courier *courier, struct unwind_batch *batch)
{
        if (batch->n_deaths != courier->child.n_deaths || map_ring(courier, batch) < 0)
                return -EPIPE;

        batch->request.operation = UNWIND_SAMPLES;
        return ask(courier, &batch->request,
                   (struct sandboxed_exchange){
                           .request[1] = { batch->mappings,
                                           batch->request.n_mappings * sizeof(*batch->mappings) },
                           .reply = { { &batch->reply, sizeof(batch->reply) },
                                      { batch->words, sizeof(batch->words) } } });
}

static void run_batch(struct job *job)
{
        struct courier *courier = CONTAINER_OF(job, struct courier, batch_job);
        struct unwind_batch *batch = courier->batch;

        ssize_t size = unwind(courier, batch);
        if (size < 0)
                batch->reply = (struct unwind_reply){ .result = (int32_t)size };
        batch->n_words = size < 0 ? 0 : (size_t)size / sizeof(uint64_t);
        batch->n_deaths = courier->child.n_deaths;
        sem_post(&courier->batch_is_done);
}

void courier_send(struct courier *courier, struct unwind_batch *batch)
{
        courier->batch = batch;
        worker_submit(courier->worker, &courier->batch_job);
}

bool courier_wait(struct courier *courier, uint64_t deadline_ns)
{
        const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
                                           (long)(deadline_ns % NS_PER_S) };

        return (deadline_ns == 0
                        ? sem_trywait(&courier->batch_is_done)
                        : sem_clockwait(&courier->batch_is_done, CLOCK_MONOTONIC, &deadline)) == 0;
}

/* A ring holds only milliseconds of such samples, which is no time to start a program in. */
static void start_child(struct job *job)
{
        tell(CONTAINER_OF(job, struct courier, start_job),
             &(struct unwind_request){ .operation = UNWIND_LOAD_FILE }, -1, -1);
}

static void stop_child(struct job *job)
{
        struct courier *courier = CONTAINER_OF(job, struct courier, stop_job);

        sandboxed_stop(&courier->child);
        sem_post(&courier->has_stopped);
}

struct courier *courier_new(struct worker *worker, struct priv *priv, pid_t pid)
{
        struct courier *courier = calloc(1, sizeof(*courier));
        if (!courier)
                return NULL;

        courier->worker = worker;
        courier->child.program = &unwind_program;
        courier->start_job.work = start_child;
        courier->batch_job.work = run_batch;
        courier->stop_job.work = stop_child;
        sem_init(&courier->batch_is_done, 0, 0);
        sem_init(&courier->has_stopped, 0, 0);
        holds_init(&courier->holds, priv, pid);
        worker_submit(worker, &courier->start_job);
        return courier;
}

void courier_free(struct courier *courier)
{
        if (!courier)
                return;

        worker_submit(courier->worker, &courier->stop_job);
        TEMP_FAILURE_RETRY(sem_wait(&courier->has_stopped));
        holds_clear(&courier->holds);
        sem_destroy(&courier->batch_is_done);
        sem_destroy(&courier->has_stopped);
        free(courier);
}
