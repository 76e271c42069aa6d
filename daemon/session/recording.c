/* A run's side of its recorder: samples go to the store, and what became of them to the result. */
#include <stdio.h>

#include "daemon/sampling/capture/recorder.h"
#include "daemon/session/run.h"
#include "daemon/store/tables/samples.h"

/* Recordings come in series, and each would have to read the kernel's symbols again. */
#define KALLSYMS_LINGER_NS (60 * NS_PER_S)

struct recording {
        struct recorder *recorder;
        uint64_t n_batches;
        uint64_t n_bytes;
        /* From when a timebase has missed new threads, or 0. */
        uint64_t outgrown_ns;
        /* By event. */
        struct event_yield yields[];
};

static size_t run_row(const struct run *run, int cpu)
{
        size_t row = 0;

        while (run->result->cpus && run->result->cpus[row] != cpu)
                row++;
        return row;
}

/* Only the events whose totals come from that group have missed anything. */
static void run_note_group_gap(struct run *run, const struct group_attrs *attrs, int cpu,
                               struct gap gap)
{
        struct result *result = run->result;
        uint64_t end_ns = run->phase == RUN_OVER ? run->start_ns + result->elapsed_ns : NEVER;
        char cpus[16];

        for (size_t i = 0; i < attrs->n_members; i++) {
                const struct member_attr *member = &attrs->members[i];
                if (member->event == NO_EVENT || member->shadow)
                        continue;

                size_t cell = member->event * result->n_rows + run_row(run, cpu);
                run->set->counters->readings[cell].missed_ns += gap.to_ns - gap.from_ns + 1;
                result->totals[cell].quality = MAX(result->totals[cell].quality, QUALITY_PARTIAL);
        }

        snprintf(cpus, sizeof(cpus), "%d", cpu);
        gap.cpus = result->cpus ? cpus : NULL;
        gap.from_ns = MIN(MAX(gap.from_ns, run->start_ns), end_ns) - run->start_ns;
        gap.to_ns = MIN(MAX(gap.to_ns, run->start_ns), end_ns) - run->start_ns;
        result_note_gap(result, &gap);
}

/* Before Linux 6.12, new threads and processes do not inherit a timebase. */
static void run_note_births(struct run *run, uint64_t birth_ns)
{
        struct recording *recording = run->recording;
        const struct plan *plan = run->plan;

        recording->outgrown_ns = recording->outgrown_ns ?: birth_ns;
        for (size_t i = 0; recording->outgrown_ns > 0 && i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];

                if (attrs->sampling && attrs->sampling->timebase)
                        run_note_group_gap(run, attrs, attrs->cpu,
                                           (struct gap){ recording->outgrown_ns, monotonic_ns(),
                                                         GAP_THREADS_MISSED });
        }
}

static void run_store_batch(struct run *run, struct sample_batch *batch)
{
        struct recording *recording = run->recording;
        uint64_t limit = run->manager->accounts.limits.run_bytes;

        batch->number = ++recording->n_batches;
        recording->n_bytes += sample_batch_bytes(batch);
        if (store_add_samples(run->manager->setup.store, session_id(run->session), run->number,
                              batch) < 0)
                run_end(run, ENDING_STORAGE);

        /* Retention is what bounds the always-on sessions. */
        if (limit > 0 && recording->n_bytes >= limit && !run->session->record->always_on)
                run_end(run, ENDING_LIMIT);
}

static void on_harvest(void *context, struct harvest *harvest)
{
        struct run *run = context;

        for (size_t i = 0; i < run->result->n_events; i++) {
                struct event_yield *sum = &run->recording->yields[i];

                sum->samples += harvest->events[i].samples;
                sum->lost += harvest->events[i].lost;
                sum->throttled += harvest->events[i].throttled;
                sum->followed += harvest->events[i].followed;
        }
        for (size_t i = 0; i < harvest->n_throttlings; i++) {
                const struct throttling *span = &harvest->throttlings[i];

                run_note_group_gap(run, span->attrs, span->cpu,
                                   (struct gap){ span->from_ns, span->to_ns, GAP_THROTTLED });
        }
        if (run->plan->timebase_stays)
                run_note_births(run, harvest->birth_ns);
        if (harvest->batch)
                run_store_batch(run, steal(harvest->batch));
}

static void on_finished(void *run)
{
        run_release(run);
}

int run_make_recording(struct run *run)
{
        struct manager *manager = run->manager;

        if (!plan_records(run->plan))
                return 0;

        CLEANUP(free)
        struct recording *recording = calloc(
                1, sizeof(*recording) + run->plan->list.n_events * sizeof(struct event_yield));
        if (!recording)
                return -ENOMEM;

        /* An operator may start a user's session, and that user will read it. */
        bool is_anothers = run->process && run->peer.uid != run->session->record->uid;
        recording->recorder = recorder_new(&(struct recorder_setup){
                .loop = manager->setup.loop,
                .priv = manager->setup.priv,
                .kallsyms = &manager->kallsyms,
                .hides_kernel = run->role != ROLE_OPERATOR || is_anothers,
                .on_harvest = on_harvest,
                .on_finished = on_finished,
                .context = run,
        });
        if (!recording->recorder)
                return -ENOMEM;

        timer_cancel(manager->timers, &manager->kallsyms_timer);
        manager->n_recordings++;
        run->recording = steal(recording);
        return 0;
}

int run_prepare_recording(struct run *run, struct counters *counters, struct error *err)
{
        if (!run->recording)
                return 0;

        int r = rings_new(&counters->source.rings, &counters->source, err);
        if (r < 0)
                return r;
        return recorder_prepare(run->recording->recorder, counters->source.rings, run->process,
                                err);
}

void run_start_recording(struct run *run)
{
        if (run->recording)
                recorder_start(run->recording->recorder, run->start_ns);
}

void run_finish_recording(struct run *run)
{
        run->n_pending++;
        recorder_finish(run->recording->recorder);
}

static void on_kallsyms_unused(struct timer *timer)
{
        kallsyms_forget(&CONTAINER_OF(timer, struct manager, kallsyms_timer)->kallsyms);
}

void run_free_recording(struct run *run)
{
        struct manager *manager = run->manager;

        if (!run->recording)
                return;

        recorder_free(run->recording->recorder);
        free(steal(run->recording));
        if (--manager->n_recordings > 0 || manager->kallsyms.read_ns == 0)
                return;
        manager->kallsyms_timer.fire = on_kallsyms_unused;
        timer_set(manager->timers, &manager->kallsyms_timer, monotonic_ns() + KALLSYMS_LINGER_NS,
                  NS_PER_S);
}

static void run_report_member(struct run *run, size_t index, const struct event_request *sampling)
{
        const struct event_yield *yield = &run->recording->yields[index];
        const struct reading *readings = run->set->counters->readings;
        struct result *result = run->result;
        struct result_event *event = &result->events[index];
        struct count total = result_sum(result, result->totals, index);

        event->has_remainder = sampling->timebase && count_is_known(&total);
        event->remainder = total.value > yield->followed ? total.value - yield->followed : 0;
        if (!event_request_is_sampled(&run->plan->events[index].request))
                return;

        event->sampled = true;
        event->samples = yield->samples;
        event->throttled = yield->throttled;
        event->lost = yield->lost;
        for (size_t row = 0; row < result->n_rows; row++)
                event->lost += readings[index * result->n_rows + row].lost;
}

void run_report_samples(struct run *run)
{
        const struct plan *plan = run->plan;

        for (size_t g = 0; run->recording && g < plan->n_groups; g++) {
                const struct plan_group *group = &plan->groups[g];

                for (size_t i = 0; group->sampled && i < group->n_members; i++)
                        run_report_member(run, group->members[i].event,
                                          &plan->events[group->members[0].event].request);
        }
}
