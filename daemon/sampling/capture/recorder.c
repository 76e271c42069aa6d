#include "daemon/sampling/capture/recorder.h"

#include <stdatomic.h>

#include "daemon/base/worker.h"
#include "daemon/machine/sysfs.h"
#include "daemon/sampling/jit/jits.h"
#include "daemon/sampling/lines/line_finder.h"
#include "proto/profile.h"

/* With time for naming and the commit, a kill then loses less than a second. */
#define FLUSH_NS (750 * NS_PER_MS)
/* A profile does not wake for each new process, but must open its files before they are gone. */
#define FRUGAL_DRAIN_NS (250 * NS_PER_MS)
#define FIRST_DRAIN_NS (2 * NS_PER_MS)

enum {
        /* While the namer is held up, what lies beyond this goes without names. */
        MAX_WAITING_LOOKUPS = 1 << 18,
        MEMORY_WAIT_US = 10000,
};

/* Each thread that finds names has one. */
struct names_sender {
        struct recorder *recorder;
        ZSTD_CCtx *compressor;
};

struct recorder {
        struct recorder_setup setup;
        uint64_t flush_ns;
        struct mailbox *mailbox;
        struct rings *rings;

        struct worker *drainer;
        struct job drain_job;
        struct capture *capture;
        struct cpu_clocks cpu_clocks;

        /* These two are NULL unless some event copies stacks. */
        struct worker *unwinding;
        struct unwinder *unwinder;

        struct worker *naming;
        struct job last_naming_job;
        /* These three are that thread's. */
        struct namer *namer;
        struct jits *jits;
        struct names_sender names_sender;
        atomic_size_t n_waiting_lookups;
        /* The drainer, which has a clock, asks for each poll. */
        atomic_bool polls_jits;

        struct worker *lining;
        struct job lines_job;
        atomic_bool is_lines_job_waiting;
        struct job last_lines_job;
        struct line_finder *line_finder;
        struct names_sender lines_sender;

        struct job finished_job;
};

/* On its way to the loop. */
struct delivery {
        struct job job;
        struct recorder *recorder;
        struct capture_output output;
};

/* On its way to the namer, with a new mapping, a request for a poll, or else with look-ups. */
struct naming_job {
        struct job job;
        struct recorder *recorder;
        struct mapped_object mapped;
        bool is_poll;
        struct name_lookup *lookups;
        size_t n_lookups;
};

DEFINE_CLEANUP(struct recorder, recorder_free)

static void on_delivered(struct job *job)
{
        CLEANUP(free) struct delivery *delivery = CONTAINER_OF(job, struct delivery, job);
        const struct recorder_setup *setup = &delivery->recorder->setup;

        setup->on_output(setup->context, &delivery->output);
        capture_output_clear(&delivery->output);
}

/*
 * Empties the output. Without memory it waits, since later chunks need this one's dictionary. What
 * does not fit in the rings meanwhile is counted as lost.
 */
static void deliver(struct recorder *recorder, struct capture_output *output)
{
        struct delivery *delivery;

        while (!(delivery = malloc(sizeof(*delivery))))
                usleep(MEMORY_WAIT_US);
        *delivery = (struct delivery){ { .done = on_delivered }, recorder, *output };
        *output = (struct capture_output){ 0 };
        mailbox_post(recorder->mailbox, &delivery->job);
}

static void on_names(void *context, uint64_t segment, struct names_log *log)
{
        CLEANUP(sample_batch_free) struct sample_batch *batch = calloc(1, sizeof(*batch));
        const struct names_sender *sender = context;

        if (batch && names_log_pack(log, &batch->names, sender->compressor) == 0 &&
            batch->names.size > 0) {
                batch->segment = segment;
                deliver(sender->recorder, &(struct capture_output){ .batch = steal(batch) });
        }
        names_log_clear(log);
}

static void naming_job_clear(struct naming_job *naming)
{
        object_unref(naming->mapped.object);
        name_lookups_free(naming->lookups, naming->n_lookups);
}

static void find_lines(struct job *job)
{
        struct recorder *recorder = CONTAINER_OF(job, struct recorder, lines_job);

        recorder->is_lines_job_waiting = false;
        line_finder_work(recorder->line_finder);
}

static void find_names(struct recorder *recorder, const struct name_lookup *lookups,
                       size_t n_lookups, bool is_last)
{
        jits_resolve(recorder->jits, lookups, n_lookups);
        namer_resolve(recorder->namer, lookups, n_lookups, is_last);
        if (!recorder->setup.is_frugal && !atomic_exchange(&recorder->is_lines_job_waiting, true))
                worker_submit(recorder->lining, &recorder->lines_job);
}

static void run_naming_job(struct job *job)
{
        CLEANUP(free) struct naming_job *naming = CONTAINER_OF(job, struct naming_job, job);
        struct recorder *recorder = naming->recorder;

        if (naming->mapped.object) {
                namer_notice(recorder->namer, &naming->mapped);
                jits_notice(recorder->jits, &naming->mapped);
        } else if (naming->is_poll) {
                jits_poll(recorder->jits);
        } else {
                find_names(recorder, naming->lookups, naming->n_lookups, false);
        }
        recorder->polls_jits = jits_want_polling(recorder->jits);
        recorder->n_waiting_lookups -= naming->n_lookups + 1;
        naming_job_clear(naming);
}

static void ask_namer(struct recorder *recorder, struct naming_job wanted)
{
        struct naming_job *naming =
                recorder->n_waiting_lookups < MAX_WAITING_LOOKUPS ? malloc(sizeof(*naming)) : NULL;
        if (!naming) {
                naming_job_clear(&wanted);
                return;
        }

        *naming = wanted;
        naming->job.work = run_naming_job;
        naming->recorder = recorder;
        recorder->n_waiting_lookups += naming->n_lookups + 1;
        worker_submit(recorder->naming, &naming->job);
}

static void on_mapped(void *context, const struct mapped_object *mapped)
{
        struct recorder *recorder = context;

        if (recorder->unwinder && !recorder->setup.is_frugal)
                unwinder_notice(recorder->unwinder, mapped);
        if (jits_care_about(mapped->object))
                recorder->polls_jits = true;
        object_ref(mapped->object);
        ask_namer(recorder, (struct naming_job){ .mapped = *mapped });
}

static void on_output(void *recorder, struct capture_output *output)
{
        struct naming_job naming = { .lookups = steal(output->lookups),
                                     .n_lookups = output->n_lookups };

        deliver(recorder, output);
        ask_namer(recorder, naming);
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
        jits_free(steal(recorder->jits));
        capture_free(steal(recorder->capture));
        line_finder_hurry(recorder->line_finder);
        worker_submit(recorder->lining, &recorder->last_lines_job);
}

static void finish_lines(struct job *job)
{
        struct recorder *recorder = CONTAINER_OF(job, struct recorder, last_lines_job);

        line_finder_free(steal(recorder->line_finder));
        mailbox_post(recorder->mailbox, &recorder->finished_job);
}

static void drain_until_interrupted(struct job *job)
{
        struct recorder *recorder = CONTAINER_OF(job, struct recorder, drain_job);
        uint64_t start_ns = monotonic_ns(), now_ns = start_ns;
        uint64_t flush_ns = start_ns + recorder->flush_ns, poll_ns = 0;

        capture_find_threads(recorder->capture);
        for (bool goes_on = true; goes_on;) {
                uint64_t deadline_ns = recorder->polls_jits ? MIN(poll_ns, flush_ns) : flush_ns;

                if (recorder->setup.is_frugal)
                        deadline_ns = MIN(deadline_ns, now_ns + FRUGAL_DRAIN_NS);
                /* The first stacks need files, for which half-full rings would leave no time. */
                else if (recorder->unwinder)
                        deadline_ns = MIN(deadline_ns, 2 * now_ns - start_ns + FIRST_DRAIN_NS);
                goes_on = recorder->setup.is_frugal ? rings_wait_long(recorder->rings, deadline_ns)
                                                    : rings_wait(recorder->rings, deadline_ns);
                capture_drain(recorder->capture);

                now_ns = monotonic_ns();
                if (recorder->polls_jits && now_ns >= poll_ns) {
                        poll_ns = now_ns + JITS_POLL_NS;
                        ask_namer(recorder, (struct naming_job){ .is_poll = true });
                }
                if (goes_on && now_ns < flush_ns)
                        continue;
                flush_ns = now_ns + recorder->flush_ns;
                if (!goes_on)
                        capture_finish(recorder->capture);
                capture_flush(recorder->capture);
                rings_follow_hotplug(recorder->rings);
        }
        unwinder_free(steal(recorder->unwinder));
        worker_submit(recorder->naming, &recorder->last_naming_job);
}

struct recorder *recorder_new(const struct recorder_setup *setup)
{
        CLEANUP(recorder_free) struct recorder *recorder = calloc(1, sizeof(*recorder));
        if (!recorder)
                return NULL;

        recorder->setup = *setup;
        recorder->flush_ns = setup->is_frugal ? PROFILE_FLUSH_NS : FLUSH_NS;
        recorder->drain_job.work = drain_until_interrupted;
        recorder->last_naming_job.work = finish_naming;
        recorder->finished_job.done = on_finished;
        recorder->lines_job.work = find_lines;
        recorder->last_lines_job.work = finish_lines;
        recorder->names_sender = (struct names_sender){ recorder, ZSTD_createCCtx() };
        recorder->lines_sender = (struct names_sender){ recorder, ZSTD_createCCtx() };
        if (!recorder->names_sender.compressor || !recorder->lines_sender.compressor ||
            mailbox_new(&recorder->mailbox, setup->loop) < 0 ||
            worker_new(&recorder->drainer, setup->loop, "pmud-rings") < 0 ||
            worker_new(&recorder->naming, setup->loop, "pmud-names") < 0 ||
            worker_new(&recorder->lining, setup->loop, "pmud-dwarf") < 0 ||
            (setup->copies_stacks &&
             worker_new(&recorder->unwinding, setup->loop, "pmud-stacks") < 0))
                return NULL;
        return steal(recorder);
}

void recorder_free(struct recorder *recorder)
{
        if (!recorder)
                return;

        worker_free(recorder->drainer);
        worker_free(recorder->naming);
        worker_free(recorder->lining);
        unwinder_free(recorder->unwinder);
        worker_free(recorder->unwinding);
        mailbox_free(recorder->mailbox);
        namer_free(recorder->namer);
        jits_free(recorder->jits);
        line_finder_free(recorder->line_finder);
        capture_free(recorder->capture);
        ZSTD_freeCCtx(recorder->names_sender.compressor);
        ZSTD_freeCCtx(recorder->lines_sender.compressor);
        free(recorder);
}

int recorder_prepare(struct recorder *recorder, struct rings *rings, const struct process *process,
                     struct error *err)
{
        const struct recorder_setup *setup = &recorder->setup;
        pid_t pid = process ? process->identity.pid : 0;
        uint64_t max_stack = PERF_MAX_STACK_DEPTH;

        kernel_read_number(setup->kernel, &max_stack, "/proc/sys/kernel/perf_event_max_stack");
        recorder->rings = rings;
        recorder->namer = namer_new(setup->priv, setup->kallsyms, pid ?: 1, on_names,
                                    &recorder->names_sender);
        recorder->jits = jits_new(setup->priv, pid ?: 1, setup->is_frugal, on_names,
                                  &recorder->names_sender);
        recorder->line_finder = line_finder_new(setup->priv, on_names, &recorder->lines_sender);
        if (setup->copies_stacks &&
            !(recorder->unwinder = unwinder_new(recorder->unwinding, setup->priv, rings, pid ?: 1)))
                return error_no_memory(err);
        recorder->capture = capture_new(&(struct capture_setup){
                setup->priv, setup->hides_kernel, MAX(max_stack, 1), &recorder->cpu_clocks,
                on_mapped, on_output, recorder, recorder->unwinder, setup->plan, setup->kernel,
                recorder->flush_ns, setup->is_frugal });
        if (!recorder->namer || !recorder->jits || !recorder->line_finder || !recorder->capture)
                return error_no_memory(err);

        if (setup->is_frugal)
                rings_batch_side_band(rings);
        else
                namer_pass_on_lines(recorder->namer, line_finder_ask, recorder->line_finder);

        int r = recorder_follow(recorder, process, err);
        if (r >= 0 && recorder->unwinder)
                unwinder_settle(recorder->unwinder);
        return r ?: cpu_clocks_open(&recorder->cpu_clocks, rings, setup->plan, pid, err);
}

int recorder_follow(struct recorder *recorder, const struct process *process, struct error *err)
{
        /* In this order nothing falls between the two, and what both tell does no harm. */
        int r = rings_follow(recorder->rings, process, err);
        if (r >= 0)
                capture_scan(recorder->capture, process ? process->identity.pid : 0);
        return r;
}

void recorder_start(struct recorder *recorder, uint64_t start_ns)
{
        recorder->cpu_clocks.start_ns = start_ns;
        jits_begin(recorder->jits, start_ns);
        capture_begin(recorder->capture, recorder->rings, start_ns);
        worker_submit(recorder->drainer, &recorder->drain_job);
}

void recorder_finish(struct recorder *recorder, uint64_t end_ns)
{
        recorder->cpu_clocks.end_ns = end_ns;
        capture_set_end(recorder->capture, end_ns);
        rings_interrupt(recorder->rings);
}
