#include "daemon/run/recording.h"

#include "daemon/sampling/capture/recorder.h"
#include "daemon/store/tables/samples/samples.h"

/* Recordings come in series, and each would have to read the kernel's symbols again. */
#define KALLSYMS_LINGER_NS (60 * NS_PER_S)

struct recording {
        struct recording_setup setup;
        struct recorder *recorder;
        /* The last of the target's processes that the recorder knows of. */
        const struct process *followed;
        /* Both are NULL until it starts. */
        struct counters *counters;
        struct result *result;
        uint64_t start_ns;
        uint64_t end_ns;
        uint64_t n_batches;
        uint64_t n_bytes;
        uint64_t n_exits;
        bool has_finished;
        /* The store refused one of its batches, without which the later ones make no sense. */
        uint64_t broken_segment;
        /* From when a timebase has missed new threads, or 0. */
        uint64_t outgrown_ns;
        /* By event. */
        struct sample_totals totals[];
};

/* Only the events whose totals come from that group have missed anything. */
static void recording_note_gap(struct recording *recording, const struct group_attrs *attrs,
                               int cpu, struct gap gap)
{
        struct result *result = recording->result;
        uint64_t start_ns = recording->start_ns;
        size_t row = 0;
        char cpus[16];

        while (result->cpus && result->cpus[row] != cpu)
                row++;
        for (size_t i = 0; i < attrs->n_members; i++) {
                const struct member_attr *member = &attrs->members[i];
                if (member->event == NO_EVENT || member->shadow)
                        continue;

                size_t cell = member->event * result->n_rows + row;
                recording->counters->readings[cell].missed_ns += gap.to_ns - gap.from_ns + 1;
                result->totals[cell].quality = MAX(result->totals[cell].quality, QUALITY_PARTIAL);
        }

        snprintf(cpus, sizeof(cpus), "%d", cpu);
        gap.cpus = result->cpus ? cpus : NULL;
        gap.from_ns = MIN(MAX(gap.from_ns, start_ns), recording->end_ns) - start_ns;
        gap.to_ns = MIN(MAX(gap.to_ns, start_ns), recording->end_ns) - start_ns;
        result_note_gap(result, &gap);
}

/* Before Linux 6.12, new threads and processes do not inherit a timebase. */
static void recording_note_births(struct recording *recording, uint64_t birth_ns)
{
        const struct plan *plan = recording->setup.plan;

        recording->outgrown_ns = recording->outgrown_ns ?: birth_ns;
        for (size_t i = 0; recording->outgrown_ns > 0 && i < plan->n_attrs; i++) {
                const struct group_attrs *attrs = &plan->attrs[i];

                if (attrs->sampling && attrs->sampling->timebase)
                        recording_note_gap(recording, attrs, attrs->cpu,
                                           (struct gap){ recording->outgrown_ns, monotonic_ns(),
                                                         GAP_THREADS_MISSED });
        }
}

/* Says whether the store took it. */
static bool recording_store(struct recording *recording, struct sample_batch *batch)
{
        const struct recording_setup *setup = &recording->setup;
        uint64_t segment = batch->segment;

        if (segment == recording->broken_segment) {
                sample_batch_free(batch);
                return false;
        }

        batch->number = setup->first_number + ++recording->n_batches;
        batch->segment += setup->first_number;
        batch->keep_ns = setup->keep_ns;
        batch->is_frugal = setup->is_frugal;
        recording->n_bytes += sample_batch_bytes(batch);
        int r = store_add_samples(setup->store, recording->result->session, recording->result->run,
                                  batch);
        if (r < 0)
                recording->broken_segment = segment;
        setup->on_stored(setup->context, recording->n_bytes, r);
        return r >= 0;
}

static void on_output(void *context, struct capture_output *output)
{
        struct recording *recording = context;
        bool is_kept = !output->batch || recording_store(recording, steal(output->batch));

        for (size_t i = 0; i < recording->result->n_events; i++) {
                const struct sample_totals *more = &output->events[i];
                struct sample_totals *sum = &recording->totals[i];

                sum->lost += more->lost + (is_kept ? 0 : more->samples);
                sum->throttled += more->throttled;
                if (!is_kept)
                        continue;
                sum->samples += more->samples;
                sum->period += more->period;
                sum->followed += more->followed;
        }
        for (size_t i = 0; i < output->n_throttlings; i++) {
                const struct throttling *span = &output->throttlings[i];

                recording_note_gap(recording, span->attrs, span->cpu,
                                   (struct gap){ span->from_ns, span->to_ns, GAP_THROTTLED });
        }
        recording->n_exits += output->n_exits;
        if (recording->setup.plan->timebase_stays)
                recording_note_births(recording, output->birth_ns);
}

static void on_finished(void *context)
{
        struct recording *recording = context;

        recording->has_finished = true;
        recording->setup.on_finished(recording->setup.context);
}

struct recording *recording_new(const struct recording_setup *setup)
{
        CLEANUP(free)
        struct recording *recording = calloc(
                1, sizeof(*recording) + setup->plan->list.n_events * sizeof(struct sample_totals));
        if (!recording)
                return NULL;

        recording->setup = *setup;
        recording->end_ns = NEVER;
        recording->recorder = recorder_new(&(struct recorder_setup){
                .loop = setup->loop,
                .priv = setup->priv,
                .kernel = setup->kernel,
                .kallsyms = &setup->kallsyms->kallsyms,
                .plan = setup->plan,
                .hides_kernel = setup->hides_kernel,
                .copies_stacks = setup->plan->copies_stacks,
                .is_frugal = setup->is_frugal,
                .on_output = on_output,
                .on_finished = on_finished,
                .context = recording,
        });
        if (!recording->recorder)
                return NULL;

        timer_cancel(setup->kallsyms->timers, &setup->kallsyms->timer);
        setup->kallsyms->n_users++;
        return steal(recording);
}

static void on_kallsyms_unused(struct timer *timer)
{
        kallsyms_forget(&CONTAINER_OF(timer, struct kallsyms_cache, timer)->kallsyms);
}

void recording_free(struct recording *recording)
{
        if (!recording)
                return;

        struct kallsyms_cache *cache = recording->setup.kallsyms;

        recorder_free(recording->recorder);
        free(recording);
        cache->timer.fire = on_kallsyms_unused;
        if (--cache->n_users == 0 && cache->kallsyms.read_ns > 0)
                timer_set(cache->timers, &cache->timer, monotonic_ns() + KALLSYMS_LINGER_NS,
                          NS_PER_S);
}

int recording_prepare(struct recording *recording, struct counters *counters,
                      const struct process *process, struct error *err)
{
        if (!recording)
                return 0;

        int r = rings_new(&counters->source.rings, &counters->source, err);
        if (r >= 0)
                r = recorder_prepare(recording->recorder, counters->source.rings, process, err);
        recording->followed = process;
        return r < 0 ? r : recording_follow_rest(recording, err);
}

int recording_follow_rest(struct recording *recording, struct error *err)
{
        int r = 0;

        while (r >= 0 && recording && recording->followed && recording->followed->next) {
                recording->followed = recording->followed->next;
                r = recorder_follow(recording->recorder, recording->followed, err);
        }
        return r;
}

void recording_start(struct recording *recording, struct counters *counters, struct result *result,
                     uint64_t start_ns)
{
        if (!recording)
                return;

        recording->counters = counters;
        recording->result = result;
        recording->start_ns = start_ns;
        recorder_start(recording->recorder, start_ns);
}

bool recording_finish(struct recording *recording)
{
        if (!recording || !recording->result)
                return false;

        recording->end_ns = recording->start_ns + recording->result->elapsed_ns;
        recorder_finish(recording->recorder, recording->end_ns);
        return true;
}

/* A clock counts all the time, even where a modifier keeps it from being sampled. */
static bool samples_all_it_counts(const struct perf_event_attr *attr)
{
        return !attr_is_clock(attr) ||
               !(attr->exclude_user || attr->exclude_kernel || attr->exclude_idle);
}

static void recording_report_event(const struct recording *recording,
                                   const struct plan_member *member,
                                   const struct event_request *sampling)
{
        size_t index = member->event;
        const struct sample_totals *totals = &recording->totals[index];
        struct result *result = recording->result;
        struct result_event *event = &result->events[index];
        struct count total = result_sum(result, result->totals, index);

        event->has_remainder = sampling->timebase && count_is_known(&total);
        event->remainder = total.value > totals->followed ? total.value - totals->followed : 0;
        if (!event_request_is_sampled(&recording->setup.plan->events[index].request))
                return;

        event->sampled = true;
        event->samples = totals->samples;
        event->has_unsampled = recording->has_finished && count_is_known(&total) &&
                               samples_all_it_counts(&member->encoding->attr) && !sampling->off_cpu;
        event->unsampled = event->has_unsampled ? total.raw - MIN(totals->period, total.raw) : 0;
        event->exits = recording->n_exits;
        event->throttled = totals->throttled;
        event->lost = totals->lost;
        for (size_t row = 0; row < result->n_rows; row++)
                event->lost += recording->counters->readings[index * result->n_rows + row].lost;
}

void recording_report(const struct recording *recording)
{
        for (size_t g = 0; recording && g < recording->setup.plan->n_groups; g++) {
                const struct plan *plan = recording->setup.plan;
                const struct plan_group *group = &plan->groups[g];

                for (size_t i = 0; group->sampled && i < group->n_members; i++)
                        recording_report_event(recording, &group->members[i],
                                               &plan->events[group->members[0].event].request);
        }
}
