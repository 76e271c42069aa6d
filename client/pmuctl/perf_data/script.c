#include "client/pmuctl/perf_data/script.h"

#include "client/pmuctl/measure/config.h"
#include "client/pmuctl/perf_data/samples.h"
#include "client/pmuctl/text/format.h"
#include "proto/text.h"

const char *const script_field_names[] = { "comm",   "pid",     "tid",  "cpu", "time",
                                           "period", "event",   "ip",   "sym", "symoff",
                                           "dso",    "brstack", "trace" };

struct script {
        struct export *export;
        const struct script_layout *layout;
        size_t event_width;
        struct buffer out;
};

static void add_aligned(struct buffer *out, const char *text, size_t width)
{
        for (size_t length = strlen(text); length < width; length++)
                buffer_add_text(out, " ");
        text_add_printable(out, text);
}

static void add_heading(struct script *script, const struct perf_sample *sample, bool has_stack)
{
        const struct rpc_event_count *event =
                field_item(script->export->source.run, events, sample->event);
        unsigned fields = script->layout->fields;
        uint64_t seconds = sample->time_ns / NS_PER_S, ns = sample->time_ns % NS_PER_S;
        struct buffer *out = &script->out;

        if (fields & SCRIPT_COMM) {
                add_aligned(out, sample->thread ?: figure(":%d", sample->tid).text,
                            has_stack ? 0 : 16);
                buffer_add_text(out, " ");
        }
        if ((fields & SCRIPT_PID) && (fields & SCRIPT_TID))
                buffer_add_format(out, "%5d/%-5d ", sample->pid, sample->tid);
        else if (fields & (SCRIPT_PID | SCRIPT_TID))
                buffer_add_format(out, "%5d ", fields & SCRIPT_PID ? sample->pid : sample->tid);
        if (fields & SCRIPT_CPU)
                buffer_add_format(out, "[%03" PRIu32 "] ", sample->cpu);
        if ((fields & SCRIPT_TIME) && script->layout->in_nanoseconds)
                buffer_add_format(out, "%5" PRIu64 ".%09" PRIu64 ": ", seconds, ns);
        else if (fields & SCRIPT_TIME)
                buffer_add_format(out, "%5" PRIu64 ".%06" PRIu64 ": ", seconds,
                                  (uint64_t)(ns / NS_PER_US));
        if (fields & SCRIPT_PERIOD)
                buffer_add_format(out, "%10" PRIu64 " ", sample->period);
        if (fields & SCRIPT_EVENT) {
                add_aligned(out, field_text(event, name) ?: "", script->event_width);
                buffer_add_text(out, ": ");
        }
}

static void add_place(struct script *script, const struct perf_sample *sample,
                      const struct place *place, uint64_t shown_address)
{
        unsigned fields = script->layout->fields;
        struct buffer *out = &script->out;

        buffer_add_format(out, "%16" PRIx64, shown_address);
        if (fields & SCRIPT_SYM) {
                buffer_add_text(out, " ");
                text_add_printable(out, place->symbol ?: "[unknown]");
                if ((fields & SCRIPT_SYMOFF) && place->symbol && place->function_start > 0)
                        buffer_add_format(out, "+0x%" PRIx64,
                                          place->offset - place->function_start);
        }
        if (!(fields & SCRIPT_DSO))
                return;

        /* Flame graph tools tell the kernel's code and a JIT's by these names. */
        buffer_add_text(out, " (");
        if (place->kind == PLACE_JIT)
                buffer_add_format(out, "/tmp/perf-%d.map", sample->pid);
        else
                text_add_printable(out,
                                   place_is_kernel(place) ? "[kernel.kallsyms]" : place->object);
        buffer_add_text(out, ")");
}

static void add_branches(struct buffer *out, const struct perf_sample *sample)
{
        for (size_t i = 0; i < sample->n_branches; i++) {
                const struct perf_branch_entry *branch = &sample->branches[i];

                buffer_add_format(out, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/-/-/0/ ",
                                  (uint64_t)branch->from, (uint64_t)branch->to,
                                  branch->mispred     ? 'M'
                                  : branch->predicted ? 'P'
                                                      : '-');
        }
}

static int on_sample(const struct perf_sample *sample, void *context, struct error *err)
{
        struct script *script = context;
        const struct script_layout *layout = script->layout;
        bool has_stack = sample->has_stack && !layout->hides_stacks && (layout->fields & SCRIPT_IP);
        struct buffer *out = &script->out;

        add_heading(script, sample, has_stack);
        if (has_stack) {
                buffer_add_text(out, "\n");
                for (size_t i = 0; i < MIN(sample->n_places, layout->max_frames ?: SIZE_MAX); i++) {
                        buffer_add_text(out, "\t");
                        add_place(script, sample, sample->places[i], sample->places[i]->offset);
                        buffer_add_text(out, "\n");
                }
        } else if (layout->fields & SCRIPT_IP) {
                buffer_add_text(out, " ");
                add_place(script, sample, sample->places[0], sample->places[0]->address);
        }
        if (layout->fields & SCRIPT_BRSTACK)
                add_branches(out, sample);
        buffer_add_text(out, "\n");
        return destination_drain(&script->export->destination, out, err);
}

unsigned script_default_fields(const struct source *source)
{
        return SCRIPT_COMM | SCRIPT_TID | SCRIPT_TIME | SCRIPT_PERIOD | SCRIPT_EVENT | SCRIPT_IP |
               SCRIPT_SYM | SCRIPT_SYMOFF | SCRIPT_DSO |
               (config_has_cpus(field(source->run, config)) ? SCRIPT_CPU : 0);
}

int script_write(struct export *export, const struct script_layout *layout, struct error *err)
{
        struct script script = { export, layout };

        FIELD_FOREACH(event, export->source.run, events)
                if (field(event, samples))
                        script.event_width =
                                MAX(script.event_width, strlen(field_text(event, name) ?: ""));

        int r = perf_samples_walk(&export->source, on_sample, &script, err);
        buffer_clear(&script.out);
        return r;
}

int script_export(struct export *export, struct error *err)
{
        return script_write(export,
                            &(struct script_layout){ script_default_fields(&export->source) }, err);
}
