#include "client/pmuctl/export/source.h"

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/profile/notes.h"
#include "client/pmuctl/render/counts.h"
#include "proto/timestamp.h"

enum {
        COUNTS_PER_PAGE = 4000,
        ROWS_PER_PAGE = 1000,
        /* Such a page stays in the CPU's cache, and below the size at which malloc maps memory. */
        SAMPLES_PER_PAGE = 380,
        /* They share their page's places, so more of them cost less. */
        PLACED_SAMPLES_PER_PAGE = 2000,
        OCCURRENCES_PER_PAGE = 60000,
};

struct walk {
        struct source *source;
        struct rpc_call call;
        const char *key;
        value_handler *handle;
        void *context;
        /* May be NULL. */
        value_handler *begin_page;
        value_handler *end_page;

        uint64_t request;
        /* The page at hand, and in the end the last. */
        struct pmud_message *reply;
        struct json_index index;
        const struct value *page;
        /* By stack, the page's. */
        JSON_ARRAY(struct rpc_frame) frames;
        uint64_t n_items;
};

struct parsing {
        item_handler *handle;
        void *context;
};

struct stacking {
        struct walk walk;
        stack_handler *handle;
        void *context;
        struct buffer process;
        struct buffer cgroup;
        struct buffer frames;
};

struct rpc_params *source_params(const struct source *source, size_t limit)
{
        struct json_object *copy = NULL;

        if (json_object_deep_copy(json_raw(source->params), &copy, NULL) < 0)
                exit_no_memory();

        struct rpc_params *params = (void *)copy;
        field_set_number(params, limit, limit);
        return params;
}

static int find_span(struct source *source, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = source_params(source, 1);
        CLEANUP_JSON struct rpc_session_series *page = NULL;
        uint64_t elapsed_ns = field_number(source->run, elapsed_ns);

        field_set_flag(params, cpus, false);
        int r = cli_call(source->cli, RPC(session.series, params, &page), err);
        if (r < 0)
                return r;

        source->to_ns = MIN(field_number(params, to_ns) ?: UINT64_MAX, elapsed_ns);
        source->from_ns = MAX(field_number(params, from_ns), field_number(page, trimmed_ns));
        source->from_ns = MIN(source->from_ns, source->to_ns);

        /* Else the export of a fast session could chase its end for ever. */
        if (!field(source->run, ending)) {
                field_set_number(source->params, to_ns,
                                 MAX(source->to_ns, field_number(params, from_ns) + 1));
                notes_add(source->export, "the run is still going, so its totals are ahead of "
                                          "what is stored");
        }

        field_set_number(source->export, from_ns, source->from_ns);
        field_set_number(source->export, to_ns, source->to_ns);
        field_set(source->export, trimmed_ns, json_ref(field(page, trimmed_ns)));
        if (source->options->step_ns > 0)
                field_set_number(source->export, step_ns, source->options->step_ns);
        return 0;
}

int source_open(struct source *source, struct cli *cli, const char *id,
                const struct source_options *options, struct error *err)
{
        source->cli = cli;
        source->options = options;

        int r = per_call(cli, id, options->per, RPC(session.get, NULL, &source->run), err);
        if (r < 0)
                return r;
        if (timestamp_parse(field_text(source->run, started_at) ?: "", &source->started_at_us) < 0)
                return error_set(err, ERROR_BAD_STATE, "session %" PRIu64 " has not run yet",
                                 field_number(source->run, session));

        span_cpus(source->run, &source->cpus);
        source->export = map_need(json_raw(source->run), "export", json_type_object);
        source->params = session_params(source->run);
        notes_add_other_runs(source->export, source->run, id);
        CLEANUP(free) char *late = range_describe_late_start(&options->range, source->run);
        if (late)
                notes_add(source->export, "%s", late);
        r = range_to_params(&options->range, source->run, source->params, err);
        return r < 0 ? r : find_span(source, err);
}

void source_clear(struct source *source)
{
        activity_end(steal(source->activity));
        json_unref(steal(source->run));
        json_unref(steal(source->params));
}

char *source_title(const struct source *source)
{
        const char *name = field_text(source->run, name);
        struct buffer title = { 0 };

        if (name)
                buffer_add_format(&title, "%s (", name);
        buffer_add_format(&title, "session %" PRIu64, field_number(source->run, session));
        if (field_number(source->run, run_count) > 1)
                buffer_add_format(&title, ".%" PRIu64, field_number(source->run, run));
        buffer_add_text(&title, name ? ")" : "");
        return string_from_buffer(&title);
}

char *source_describe_filter(const struct source *source)
{
        const struct filter_options *filter = &source->options->filter;
        struct buffer text = { 0 };

        if (filter->tid)
                buffer_add_format(&text, "thread %s", filter->tid);
        if (filter->pid)
                buffer_add_format(&text, "%sprocess %s", text.size > 0 ? " of " : "", filter->pid);
        if (filter->cgroup)
                buffer_add_format(&text, "%scgroup %s", text.size > 0 ? " in " : "",
                                  filter->cgroup);
        if (filter->cpus)
                buffer_add_format(&text, "%sCPU%s %s", text.size > 0 ? " on " : "",
                                  strpbrk(filter->cpus, ",-") ? "s" : "", filter->cpus);
        return string_from_buffer(&text);
}

bool source_overlaps(const struct source *source, uint64_t from_ns, uint64_t to_ns)
{
        return to_ns >= source->from_ns && from_ns <= source->to_ns;
}

static void walk_clear(struct walk *walk)
{
        pmud_message_free(steal(walk->reply));
        json_index_clear(&walk->index);
        json_unref(steal(walk->frames));
}

static int error_unreadable(struct error *err)
{
        return error_set(err, ERROR_INTERNAL, "pmud sent an answer that cannot be read");
}

/* Also asks for the next page, which the daemon then makes while this one is handled. */
static int fetch_page(struct walk *walk, struct error *err)
{
        struct rpc_params *params = walk->call.params;
        struct cli *cli = walk->source->cli;

        pmud_message_free(steal(walk->reply));
        int r = cli_wait_reply(cli, walk->call.method, walk->request, &walk->reply, err);
        if (r < 0)
                return r;
        if (cli->signals && cli->signals->interruption)
                return error_set(err, ERROR_INTERNAL, "interrupted");

        walk->page = json_index_read(&walk->index, pmud_message_json(walk->reply));
        if (!walk->page)
                return error_unreadable(err);

        json_unref(walk->frames);
        walk->frames = value_parse(value_field(walk->page, struct rpc_session_profile, frames));
        field_set(params, cursor,
                  value_parse(value_field(walk->page, struct rpc_session_profile, next)));
        return field(params, cursor) ? cli_send(cli, walk->call, &walk->request, err) : 0;
}

static void show_progress(const struct walk *walk, const struct value *last_item)
{
        const struct source *source = walk->source;
        const struct value *n_rows = value_field(walk->page, struct rpc_session_profile, row_count);
        uint64_t time_ns = MAX(value_number(value_field(last_item, struct rpc_sample, time_ns)),
                               source->from_ns);

        if (n_rows)
                activity_set(source->activity, walk->n_items, value_number(n_rows));
        else
                activity_set(source->activity, time_ns - source->from_ns,
                             source->to_ns - source->from_ns);
}

static int walk_pages(struct walk *walk, struct error *err)
{
        int r = cli_send(walk->source->cli, walk->call, &walk->request, err);
        if (r < 0)
                return r;

        do {
                r = fetch_page(walk, err);
                if (r >= 0 && walk->begin_page)
                        r = walk->begin_page(walk->page, walk->context, err);
                if (r < 0)
                        return r;

                const struct value *items = value_member(walk->page, walk->key), *last = NULL;
                for (const struct value *item; (item = value_next_item(items, last)); last = item) {
                        r = walk->handle(item, walk->context, err);
                        if (r < 0)
                                return r;
                        walk->n_items++;
                }
                r = walk->end_page ? walk->end_page(walk->page, walk->context, err) : 0;
                if (r < 0)
                        return r;
                show_progress(walk, last);
        } while (field(walk->call.params, cursor));
        return 0;
}

static int walk_in_time(struct walk *walk, struct error *err)
{
        struct source *source = walk->source;

        int r = walk_pages(walk, err);
        /* The last page knows best: retention also works during an export. */
        uint64_t trimmed_ns = r < 0 ? 0
                                    : value_number(value_field(
                                              walk->page, struct rpc_session_series, trimmed_ns));

        if (trimmed_ns > field_number(walk->call.params, from_ns) && !source->trimming_noted) {
                notes_add(source->export,
                          "retention has trimmed the first %s of the run, so the %s do not sum "
                          "to its totals",
                          format_duration(trimmed_ns).text, walk->key);
                source->trimming_noted = true;
        }
        walk_clear(walk);
        return r;
}

int source_interval_values(struct source *source, uint64_t step_ns, bool per_cpu,
                           value_handler *handle, void *context, struct error *err)
{
        size_t n_series = field_length(source->run, events) + field_length(source->run, metrics);
        size_t n_counts = MAX(n_series, 1) * (per_cpu ? cpuset_count(&source->cpus) + 1 : 1);
        CLEANUP_JSON struct rpc_params *params =
                source_params(source, COUNTS_PER_PAGE / n_counts + 1);
        struct walk walk = { source, RPC(session.series, params, NULL),
                             KEY_OF(struct rpc_session_series, intervals), handle, context };

        int r = range_round_to_intervals(source->cli, source->run, params, err);
        if (r < 0)
                return r;

        field_set_number(params, step_ns, step_ns);
        field_set_flag(params, cpus, per_cpu);
        field_set_text(params, per, source->options->per);
        field_set_flag(params, peaks, source->with_peaks);
        if (source->with_cgroups && field(source->run, cgroups))
                field_set_flag(params, cgroups, true);
        return walk_in_time(&walk, err);
}

static int parse_item(const struct value *value, void *context, struct error *err)
{
        const struct parsing *parsing = context;
        CLEANUP_JSON struct rpc_interval *item = value_parse(value);

        return item ? parsing->handle(item, parsing->context, err) : error_unreadable(err);
}

int source_intervals(struct source *source, uint64_t step_ns, bool per_cpu, item_handler *handle,
                     void *context, struct error *err)
{
        return source_interval_values(source, step_ns, per_cpu, parse_item,
                                      &(struct parsing){ handle, context }, err);
}

int source_placed_samples(struct source *source, value_handler *begin_page, value_handler *handle,
                          void *context, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params =
                source_params(source, begin_page ? PLACED_SAMPLES_PER_PAGE : SAMPLES_PER_PAGE);
        struct walk walk = { source,
                             RPC(session.samples, params, NULL),
                             KEY_OF(struct rpc_session_samples, samples),
                             handle,
                             context,
                             begin_page };

        if (begin_page)
                field_set_flag(params, with_places, true);
        int r = filter_to_params(&source->options->filter, source->run, params, err);
        return r < 0 ? r : walk_in_time(&walk, err);
}

int source_distinct_samples(struct source *source, value_handler *handle, value_handler *end_page,
                            void *context, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = source_params(source, OCCURRENCES_PER_PAGE);
        struct walk walk = { source,
                             RPC(session.samples, params, NULL),
                             KEY_OF(struct rpc_session_samples, samples),
                             handle,
                             context,
                             .end_page = end_page };

        field_set_flag(params, distinct, true);
        int r = filter_to_params(&source->options->filter, source->run, params, err);
        return r < 0 ? r : walk_in_time(&walk, err);
}

int source_samples(struct source *source, value_handler *handle, void *context, struct error *err)
{
        return source_placed_samples(source, NULL, handle, context, err);
}

static int read_stack(const struct value *row, void *context, struct error *err)
{
        struct stacking *stacking = context;
        const struct value *indexes = value_field(row, struct rpc_profile_row, frames);
        const struct value *process = value_field(row, struct rpc_profile_row, process)
                                              ?: value_field(row, struct rpc_profile_row, name);
        const struct value *cgroup = value_field(row, struct rpc_profile_row, cgroup);

        if (!process)
                return error_unreadable(err);

        struct stack stack = {
                .process = value_text(process, &stacking->process),
                .cgroup = cgroup ? value_text(cgroup, &stacking->cgroup) : NULL,
                .n_samples = value_number(value_field(row, struct rpc_profile_row, samples)),
                .period = value_number(value_field(row, struct rpc_profile_row, period)),
                .frames = allocated((void *)buffer_reserve(
                        &stacking->frames, row->n_values * sizeof(struct rpc_frame *))),
        };
        for (const struct value *index = NULL; (index = value_next_item(indexes, index));) {
                struct rpc_frame *frame = json_item(stacking->walk.frames, value_number(index));

                if (!json_object_is_type(json_raw(frame), json_type_object))
                        return error_unreadable(err);
                stack.frames[stack.n_frames++] = frame;
        }
        return stacking->handle(&stack, stacking->context, err);
}

/* It gets the samples that it was due, so that every format shows its share. */
static int add_unsampled(const struct rpc_session_profile *page, stack_handler *handle,
                         void *context, struct error *err)
{
        struct stack stack = { .process = "[unsampled]",
                               .period = field_number(page, unsampled_period) };

        stack.n_samples = scale_saturating(stack.period, field_number(page, samples),
                                           MAX(field_number(page, period), 1));
        return stack.n_samples > 0 ? handle(&stack, context, err) : 0;
}

int source_stacks(struct source *source, bool addresses, stack_handler *handle, void *context,
                  struct error *err)
{
        CLEANUP_JSON struct rpc_params *params = source_params(source, ROWS_PER_PAGE);
        struct stacking stacking = { { source, RPC(session.profile, params, NULL),
                                       KEY_OF(struct rpc_session_profile, rows), read_stack,
                                       &stacking },
                                     handle,
                                     context };
        struct filter_options filter = source->options->filter;
        struct rpc_event_count *off_cpu = run_find_off_cpu(source->run);

        filter.wall |= source->prefers_wall && off_cpu && !filter.event;
        int r = filter_to_params(&filter, source->run, params, err);
        if (r < 0)
                return r;

        filter_choose_event(source->run, params);
        source->profiled_event =
                filter.wall ? off_cpu
                            : field_item(source->run, events, field_number(params, event));
        source->is_wall = filter.wall;
        source->is_thread_time = off_cpu && source->profiled_event == off_cpu;
        field_set_text(params, by, source->with_cgroups ? "stack,cgroup" : "stack");
        field_set_flag(params, addresses, addresses);
        if (addresses || source->options->inlines)
                field_set_flag(params, inlines, true);
        r = walk_pages(&stacking.walk, err);
        CLEANUP_JSON struct rpc_session_profile *page =
                r < 0 ? NULL : value_parse(stacking.walk.page);

        profile_add_notes(source->export, source->run, params, page);
        if (source->options->inlines)
                notes_add_unlined(source->export, page);
        walk_clear(&stacking.walk);
        buffer_clear(&stacking.process);
        buffer_clear(&stacking.cgroup);
        buffer_clear(&stacking.frames);
        return r < 0 ? r : add_unsampled(page, handle, context, err);
}
