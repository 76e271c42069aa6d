#include "daemon/sampling/unwind/courier.h"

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

struct courier {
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
        struct courier *courier;
        struct mapped_object mapped;
};

static void submit(struct courier *courier, struct job *job)
{
        courier->n_jobs++;
        worker_submit(courier->worker, job);
}

static struct iovec stamp(struct unwind_request *request)
{
        request->size = sizeof(*request);
        request->claim.now_us = wall_clock_us();
        return (struct iovec){ request, sizeof(*request) };
}

/* Whether the child wants a debug file, whose name it then gives. */
static bool tell(struct courier *courier, struct unwind_request *request, int fd, int second_fd,
                 char ret_link[static NAME_MAX + 1])
{
        struct unwind_reply reply;
        struct sandboxed_exchange exchange = { .request = { stamp(request) },
                                               .fds = { fd, second_fd },
                                               .n_fds = fd < 0 ? 0 : 1 + (second_fd >= 0),
                                               .reply = { { &reply, sizeof(reply) },
                                                          { ret_link, NAME_MAX } } };

        memset(ret_link, 0, NAME_MAX + 1);
        return sandboxed_call(&courier->child, &exchange) > 0;
}

static void load_object(struct courier *courier, const struct mapped_object *mapped)
{
        const struct object *object = mapped->object;
        bool is_file = object->kind == OBJECT_KIND_FILE;
        struct hold *hold = is_file ? holds_take(&courier->holds, mapped) : NULL;
        struct unwind_request request = { .operation =
                                                  is_file ? UNWIND_LOAD_FILE : UNWIND_LOAD_VDSO,
                                          .object = object->id,
                                          .claim = { object->identity, object->since_us } };
        char link[NAME_MAX + 1];

        bool wants_link =
                tell(courier, &request, hold ? hold->fd : -1, hold ? hold->debug_fd : -1, link);
        for (size_t i = 0; hold && wants_link && i < N_LINK_PLACES; i++) {
                CLEANUP(close) int fd = holds_open_linked(&courier->holds, hold, link, i);

                if (fd >= 0)
                        wants_link = tell(courier, &request, hold->fd, fd, link);
        }
        if (hold)
                holds_drop(hold);
}

static void run_load(struct job *job)
{
        CLEANUP(free) struct load *load = CONTAINER_OF(job, struct load, job);

        load_object(load->courier, &load->mapped);
        object_unref(load->mapped.object);
        load->courier->n_jobs--;
}

bool courier_load(struct courier *courier, const struct mapped_object *mapped)
{
        struct load *load = courier->n_jobs < MAX_WAITING_LOADS ? malloc(sizeof(*load)) : NULL;
        if (!load)
                return false;

        *load = (struct load){ { .work = run_load }, courier, *mapped };
        object_ref(mapped->object);
        submit(courier, &load->job);
        return true;
}

void courier_settle(struct courier *courier, uint64_t deadline_ns)
{
        while (courier->n_jobs > 0 && monotonic_ns() < deadline_ns)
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

static void take_reply(const struct courier *courier, struct unwind_batch *batch, ssize_t size)
{
        if (size < 0)
                batch->reply = (struct unwind_reply){ .result = (int32_t)size };
        batch->n_words = size < 0 ? 0 : (size_t)size / sizeof(uint64_t);
        batch->n_deaths = courier->child.n_deaths;
}

static void run_batch(struct job *job)
{
        struct courier *courier = CONTAINER_OF(job, struct courier, batch_job);
        struct unwind_batch *batch = courier->batch;
        struct sandboxed_exchange exchange = exchange_of(batch);
        ssize_t size = -EPIPE;

        if (courier->batch_is_sent)
                size = sandboxed_finish(&courier->child, &exchange);
        else if (batch->n_deaths == courier->child.n_deaths)
                size = sandboxed_call(&courier->child, &exchange);
        take_reply(courier, batch, size);
        courier->n_jobs--;
        sem_post(&courier->batch_is_done);
}

/* Waking the worker twice would cost as much as the unwinding, so mostly it is left asleep. */
bool courier_send(struct courier *courier, struct unwind_batch *batch, int wait_ms)
{
        struct sandboxed_exchange exchange = exchange_of(batch);
        bool is_sent = courier->n_jobs == 0 && batch->n_deaths == courier->child.n_deaths &&
                       courier->child.pid > 0 && sandboxed_send(&courier->child, &exchange) == 0;

        ssize_t size = is_sent ? sandboxed_receive(&courier->child, &exchange, wait_ms) : -EAGAIN;
        if (size >= 0) {
                take_reply(courier, batch, size);
                return true;
        }

        courier->batch = batch;
        courier->batch_is_sent = is_sent;
        submit(courier, &courier->batch_job);
        return false;
}

bool courier_wait(struct courier *courier, uint64_t deadline_ns)
{
        const struct timespec deadline = { (time_t)(deadline_ns / NS_PER_S),
                                           (long)(deadline_ns % NS_PER_S) };

        return (deadline_ns == 0
                        ? sem_trywait(&courier->batch_is_done)
                        : sem_clockwait(&courier->batch_is_done, CLOCK_MONOTONIC, &deadline)) == 0;
}

static void start_child(struct job *job)
{
        struct courier *courier = CONTAINER_OF(job, struct courier, start_job);

        tell(courier, &(struct unwind_request){ .operation = UNWIND_LOAD_FILE }, -1, -1,
             (char[NAME_MAX + 1]){ 0 });
        courier->n_jobs--;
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
        submit(courier, &courier->start_job);
        return courier;
}

void courier_free(struct courier *courier)
{
        if (!courier)
                return;

        submit(courier, &courier->stop_job);
        TEMP_FAILURE_RETRY(sem_wait(&courier->has_stopped));
        holds_clear(&courier->holds);
        sem_destroy(&courier->batch_is_done);
        sem_destroy(&courier->has_stopped);
        free(courier);
}
