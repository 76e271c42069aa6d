#include "daemon/sampling/capture/recorder.h"

#include <stdatomic.h>

#include "daemon/base/worker.h"
#include "daemon/sampling/format/names.h"

/* With time for naming and the commit, a kill then loses less than a second. */
#define FLUSH_NS (750 * NS_PER_MS)

enum {
        /* While the namer is held up, what lies beyond this goes without names. */
        MAX_WAITING_LOOKUPS = 1 << 18
};

struct recorder {
        struct recorder_setup setup;
        struct mailbox *mailbox;
        struct rings *rings;

        struct worker *drainer;
        struct job drain_job;
        struct capture *capture;

        struct worker *naming;
        struct job last_naming_job;
        /* These two are that thread's. */
        struct namer *namer;
        ZSTD_CCtx *compressor;
        atomic_size_t n_waiting_lookups;

        struct job finished_job;
};

/* On its way to the loop. */
struct delivery {
        struct job job;
        struct recorder *recorder;
        struct harvest harvest;
};

/* On its way to the namer, with a sighting or else with look-ups. */
struct errand {
        struct job job;
        struct recorder *recorder;
        struct sighting sighting;
        struct name_lookup *lookups;
        size_t n_lookups;
};

DEFINE_CLEANUP(struct recorder, recorder_free)

static void on_delivered(struct job *job)
{
        CLEANUP(free) struct delivery *delivery = CONTAINER_OF(job, struct delivery, job);
        const struct recorder_setup *setup = &delivery->recorder->setup;

        setup->on_harvest(setup->context, &delivery->harvest);
        harvest_clear(&delivery->harvest);
}

/* Empties the harvest. */
static void deliver(struct recorder *recorder, struct harvest *harvest)
{
        struct delivery *delivery = malloc(sizeof(*delivery));

        if (delivery) {
                *delivery = (struct delivery){ { .done = on_delivered }, recorder, *harvest };
                *harvest = (struct harvest){ 0 };
                mailbox_post(recorder->mailbox, &delivery->job);
        }
        harvest_clear(harvest);
}

static void find_names(struct recorder *recorder, const struct name_lookup *lookups,
                       size_t n_lookups, bool is_last)
{
        CLEANUP(buffer_clear) struct buffer log = { 0 };

        namer_resolve(recorder->namer, lookups, n_lookups, is_last, &log);
        if (log.size == 0)
                return;

        CLEANUP(sample_batch_free) struct sample_batch *batch = calloc(1, sizeof(*batch));
        if (batch && names_log_pack(&log, &batch->names, recorder->compressor) == 0)
                deliver(recorder, &(struct harvest){ .batch = steal(batch) });
}

static void run_errand(struct job *job)
{
        CLEANUP(free) struct errand *errand = CONTAINER_OF(job, struct errand, job);
        struct recorder *recorder = errand->recorder;

        if (errand->sighting.object)
                namer_notice(recorder->namer, &errand->sighting);
        else
                find_names(recorder, errand->lookups, errand->n_lookups, false);
        recorder->n_waiting_lookups -= errand->n_lookups + 1;
        free(errand->lookups);
}

static void send_errand(struct recorder *recorder, struct errand wanted)
{
        struct errand *errand =
                recorder->n_waiting_lookups < MAX_WAITING_LOOKUPS ? malloc(sizeof(*errand)) : NULL;
        if (!errand) {
                free(wanted.lookups);
                return;
        }

        *errand = wanted;
        errand->job.work = run_errand;
        errand->recorder = recorder;
        recorder->n_waiting_lookups += errand->n_lookups + 1;
        worker_submit(recorder->naming, &errand->job);
}

static void on_sighting(void *recorder, const struct sighting *sighting)
{
        send_errand(recorder, (struct errand){ .sighting = *sighting });
}

static void on_harvest(void *recorder, struct harvest *harvest)
{
        struct errand errand = { .lookups = steal(harvest->lookups),
                                 .n_lookups = harvest->n_lookups };

        deliver(recorder, harvest);
        send_errand(recorder, errand);
}

static void on_finished(struct job *job)
{
        const struct recorder *recorder = CONTAINER_OF(job, struct recorder, finished_job);

        recorder->setup.on_finished(recorder->setup.context);
}

/* Frees what is large here, so that the loop need not. */
static void finish_naming(struct job *job)
{
        struct recorder *recorder = CONTAINER_OF(job, struct recorder, last_naming_job);

        find_names(recorder, NULL, 0, true);
        namer_free(steal(recorder->namer));
        capture_free(steal(recorder->capture));
        mailbox_post(recorder->mailbox, &recorder->finished_job);
}

static void drain_until_interrupted(struct job *job)
{
        struct recorder *recorder = CONTAINER_OF(job, struct recorder, drain_job);
        uint64_t flush_ns = monotonic_ns() + FLUSH_NS;

        for (bool goes_on = true; goes_on;) {
                goes_on = rings_wait(recorder->rings, flush_ns);
                capture_drain(recorder->capture);

                uint64_t now_ns = monotonic_ns();
                if (goes_on && now_ns < flush_ns)
                        continue;
                flush_ns = now_ns + FLUSH_NS;
                capture_flush(recorder->capture);
                rings_follow_hotplug(recorder->rings);
        }
        worker_submit(recorder->naming, &recorder->last_naming_job);
}

struct recorder *recorder_new(const struct recorder_setup *setup)
{
        CLEANUP(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));
        if (!recorder)
                return NULL;

        recorder->setup = *setup;
        recorder->drain_job.work = drain_until_interrupted;
        recorder->last_naming_job.work = finish_naming;
        recorder->finished_job.done = on_finished;
        recorder->compressor = ZSTD_createCCtx();
        if (!recorder->compressor || mailbox_new(&recorder->mailbox, setup->loop) < 0 ||
            worker_new(&recorder->drainer, setup->loop, "pmud-rings") < 0 ||
            worker_new(&recorder->naming, setup->loop, "pmud-names") < 0)
                return NULL;
        return steal(recorder);
}

void recorder_free(struct recorder *recorder)
{
        if (!recorder)
                return;

        worker_free(recorder->drainer);
        worker_free(recorder->naming);
        mailbox_free(recorder->mailbox);
        namer_free(recorder->namer);
        capture_free(recorder->capture);
        ZSTD_freeCCtx(recorder->compressor);
        free(recorder);
}

int recorder_prepare(struct recorder *recorder, struct rings *rings, const struct process *process,
                     struct error *err)
{
        const struct recorder_setup *setup = &recorder->setup;
        pid_t pid = process ? process->identity.pid : 0;

        recorder->rings = rings;
        recorder->namer = namer_new(setup->priv, setup->kallsyms, pid ?: 1);
        recorder->capture = capture_new(&(struct capture_setup){
                setup->priv, setup->hides_kernel, on_sighting, on_harvest, recorder });
        if (!recorder->namer || !recorder->capture)
                return error_no_memory(err);
        return recorder_follow(recorder, process, err);
}

int recorder_follow(struct recorder *recorder, const struct process *process, struct error *err)
{
        /* In this order nothing falls between the two, and what both tell does no harm. */
        int r = rings_follow(recorder->rings, process, err);
        if (r >= 0)
                capture_survey(recorder->capture, process ? process->identity.pid : 0);
        return r;
}

void recorder_start(struct recorder *recorder, uint64_t start_ns)
{
        capture_begin(recorder->capture, recorder->rings, start_ns);
        worker_submit(recorder->drainer, &recorder->drain_job);
}

void recorder_finish(struct recorder *recorder)
{
        rings_interrupt(recorder->rings);
}
