/* The methods that read a run's samples. */

#include "daemon/store/tables/samples/samples.h"
#include "daemon/rpc/methods/table.h"

enum {
        DEFAULT_ENTRIES = 1000,
        MAX_KEYS_BYTES = 128,
        ADDRESS_BYTES = sizeof("0xffffffffffffffff") - 1,
};

/* clang-format off */
#define FILTER_PARAMS                                                                              \
        { "from_ns", FIELD_NUMBER, 0, UINT64_MAX },                                                \
        { "to_ns", FIELD_NUMBER, 1, UINT64_MAX, .hint = "Leave it out for the end of the run." },  \
        { "cpus", FIELD_CPUS, .hint = "A list of CPUs looks like \"0-3,8\"." },                    \
        { "pid", FIELD_NUMBER, 0, INT32_MAX },                                                     \
        { "tid", FIELD_NUMBER, 0, INT32_MAX },                                                     \
        { "cgroup", FIELD_TEXT, 1, FILTER_CGROUP_BYTES - 1 },                                      \
        { "event", FIELD_NUMBER, 0, LIMIT_EVENTS - 1, .hint = "Give its index in the result." }
/* clang-format on */

static const struct field samples_params[] = {
        SESSION_PARAMS, FILTER_PARAMS, { "with_places", FIELD_FLAG }, { "distinct", FIELD_FLAG },
        PAGE_PARAMS,    { 0 },
};

static const struct field profile_params[] = {
        SESSION_PARAMS,
        { "by", FIELD_TEXT, 1, MAX_KEYS_BYTES },
        { "symbol", FIELD_TEXT, 1, SYMBOL_MAX_NAME_BYTES },
        { "sort", CHOICE_OF(profile_order_names) },
        { "addresses", FIELD_FLAG },
        { "wall", FIELD_FLAG },
        { "inlines", FIELD_FLAG },
        FILTER_PARAMS,
        PAGE_PARAMS,
        { 0 },
};

/* A page has tens of thousands, and printf would take longer than all the rest of it. */
static char *append_hex(char *end, uint64_t address)
{
        for (int shift = (63 - __builtin_clzll(address | 1)) & ~3; shift >= 0; shift -= 4)
                *end++ = "0123456789abcdef"[address >> shift & 0xf];
        return end;
}

static char *append_address(char *end, uint64_t address)
{
        return append_hex(stpcpy(end, "0x"), address);
}

static void put_address(struct json_writer *json, const char *key, uint64_t address, bool is_known)
{
        char text[ADDRESS_BYTES];

        if (is_known)
                json_put_text(json, key, text, (size_t)(append_address(text, address) - text));
        else
                json_put_null(json, key);
}

/* Most of a page is stacks, and they need none of the writer's escaping. */
static void write_stack(struct json_writer *json, const uint64_t *addresses, size_t first, size_t n)
{
        json_begin_array(json, "stack");

        char *end = buffer_reserve(json->out, n * (ADDRESS_BYTES + strlen(",\"\"")));
        if (!end)
                return;

        for (size_t i = 0; i < n; i++) {
                if (i > 0)
                        *end++ = ',';
                *end++ = '"';
                end = append_address(end, addresses[first + i]);
                *end++ = '"';
        }
        buffer_resize(json->out, (size_t)(end - json->out->data));
        json_end_array(json);
}

static void put_id(struct json_writer *json, const char *key, int32_t id)
{
        if (id >= 0)
                json_put_u64(json, key, (uint64_t)id);
        else
                json_put_null(json, key);
}

static void write_frame(struct json_writer *json, const char *key, const struct frame *frame)
{
        CLEANUP(buffer_clear) struct buffer name = { 0 };

        if (!frame->symbol)
                frame_add_name(&name, frame);
        json_begin_object(json, key);
        json_put_string(json, "name", frame->symbol ?: name.data ?: "");
        json_put_string(json, "symbol", frame->symbol);
        json_put_string(json, "object", frame->object);
        json_put_string(json, "build_id", frame->build_id);
        put_address(json, "offset", frame->offset, frame->has_offset);
        if (frame->has_offset && frame->entry > 0)
                put_address(json, "entry", frame->entry, true);
        if (frame->file) {
                json_put_string(json, "file", frame->file);
                json_put_u64(json, "line", frame->line);
        }
        if (frame->inline_depth > 0)
                json_put_u64(json, "inline_depth", frame->inline_depth);
        if (frame->is_return)
                json_put_bool(json, "return_address", true);
        json_end_object(json);
}

static void write_counts(struct json_writer *json, const struct sample_count *counts,
                         size_t n_counts, size_t n_events)
{
        const uint64_t *deltas[LIMIT_EVENTS];

        n_events = MIN(n_events, LIMIT_EVENTS);
        memset(deltas, 0, n_events * sizeof(*deltas));
        for (size_t i = 0; i < n_counts; i++)
                if (counts[i].event < n_events)
                        deltas[counts[i].event] = &counts[i].delta;

        json_begin_array(json, "counts");
        for (size_t i = 0; i < n_events; i++) {
                if (deltas[i])
                        json_put_u64(json, NULL, *deltas[i]);
                else
                        json_put_null(json, NULL);
        }
        json_end_array(json);
}

static void write_branches(struct json_writer *json, const struct sample_branch *branches,
                           size_t first, size_t n)
{
        json_begin_array(json, "branches");
        for (size_t i = first; i < first + n; i++) {
                json_begin_object(json, NULL);
                put_address(json, "from", branches[i].from, branches[i].from != 0);
                put_address(json, "to", branches[i].to, branches[i].to != 0);
                if (branches[i].prediction == PREDICTION_UNKNOWN)
                        json_put_null(json, "mispredicted");
                else
                        json_put_bool(json, "mispredicted",
                                      branches[i].prediction == PREDICTION_WRONG);
                json_end_object(json);
        }
        json_end_array(json);
}

static void write_place_numbers(struct json_writer *json, const struct sample_listing *listing,
                                const struct listed_sample *listed)
{
        put_id(json, "attr", listed->attr);
        json_put_bool(json, "has_stack", listed->sampler.fields & SAMPLER_STACK);
        json_begin_array(json, "places");
        for (size_t i = 0; i < listed->n_addresses; i++)
                json_put_u64(json, NULL, listing->addresses[listed->first_address + i]);
        json_end_array(json);
}

static void write_sample(struct json_writer *json, const struct sample_page *page,
                         const struct listed_sample *listed)
{
        const struct sample_listing *listing = &page->listing;
        const struct sample *sample = &listed->sample;

        json_put_u64(json, "time_ns", sample->time_ns);
        json_put_u64(json, "cpu", listed->sampler.cpu);
        put_id(json, "pid", listed->task.pid);
        put_id(json, "tid", listed->task.tid);
        json_put_string(json, "process", listed->task.process[0] ? listed->task.process : NULL);
        json_put_string(json, "thread", listed->task.thread[0] ? listed->task.thread : NULL);
        json_put_optional(json, "cgroup", listed->cgroup);
        json_put_u64(json, "event", listed->sampler.event);
        json_put_u64(json, "period", sample->period);
        if (state_is_waiting(sample->state))
                json_put_string(json, "state",
                                sample->state == THREAD_BLOCKED ? "blocked" : "preempted");
        put_address(json, "pc", listed->pc, listed->frame.has_offset);

        if (listed->frame.object)
                write_frame(json, "frame", &listed->frame);
        if (listing->has_places)
                write_place_numbers(json, listing, listed);
        else if (listed->sampler.fields & SAMPLER_STACK && !listing->is_distinct)
                write_stack(json, listing->addresses, listed->first_address, listed->n_addresses);
        if (listed->sampler.fields & SAMPLER_BRANCHES)
                write_branches(json, listing->branches, sample->first_branch, sample->n_branches);
        if (sample->n_counts > 0)
                write_counts(json, listing->counts + sample->first_count, sample->n_counts,
                             page->result->n_events);
}

static void write_places(struct json_writer *json, const struct table *places)
{
        JSON_OBJECTS_FOREACH(i, json, "places", places->n_entries) {
                const struct listed_place *place = TABLE_AT(places, struct listed_place, i);

                put_address(json, "address", place->address, place->frame.has_offset);
                put_address(json, "function_start", place->function_start, place->function_start);
                put_address(json, "mapping_start", place->mapping_start, place->mapping_end);
                put_address(json, "mapping_end", place->mapping_end, place->mapping_end);
                write_frame(json, "frame", &place->frame);
        }
}

static void write_attrs(struct json_writer *json, const struct table *attrs)
{
        json_begin_array(json, "attrs");
        for (uint32_t i = 0; i < attrs->n_entries; i++) {
                const uint8_t *bytes = (const void *)TABLE_AT(attrs, struct perf_event_attr, i);
                char text[2 * sizeof(struct perf_event_attr) + 1];

                for (size_t j = 0; j < sizeof(struct perf_event_attr); j++)
                        snprintf(text + 2 * j, sizeof("ff"), "%02x", bytes[j]);
                json_put_string(json, NULL, text);
        }
        json_end_array(json);
}

static void write_pcs(struct json_writer *json, const struct sample_listing *listing)
{
        JSON_OBJECTS_FOREACH(i, json, "functions", listing->functions.n_entries) {
                const struct listed_function *function =
                        TABLE_AT(&listing->functions, struct listed_function, i);

                json_put_string(json, "symbol", function->symbol);
                json_put_string(json, "object", function->object);
        }

        JSON_OBJECTS_FOREACH(i, json, "pcs", listing->pcs.n_entries) {
                const struct listed_pc *pc = TABLE_AT(&listing->pcs, struct listed_pc, i);

                put_address(json, "pc", pc->address, pc->is_known);
                put_address(json, "offset", pc->node.offset, pc->is_known);
                json_put_u64(json, "function", pc->function);
        }
}

static void write_callers(struct json_writer *json, const struct sample_listing *listing)
{
        json_begin_array(json, "callers");
        for (uint32_t i = 0; i < listing->callers.n_entries; i++) {
                const struct listed_callers *callers =
                        TABLE_AT(&listing->callers, struct listed_callers, i);

                char *end = buffer_reserve(json->out,
                                           callers->n_addresses * ADDRESS_BYTES + sizeof(",\"\""));
                if (!end)
                        return;

                end = stpcpy(end, i > 0 ? ",\"" : "\"");
                for (size_t j = 0; j < callers->n_addresses; j++) {
                        *end++ = ' ';
                        end = append_hex(end, listing->addresses[callers->first_address + j]);
                }
                *end++ = '"';
                buffer_resize(json->out, (size_t)(end - json->out->data));
        }
        json_end_array(json);
}

static void write_occurrences(struct json_writer *json, const struct sample_listing *listing)
{
        write_pcs(json, listing);
        write_callers(json, listing);
        json_begin_array(json, "occurrences");
        for (size_t i = 0; i < listing->n_occurrences; i++) {
                json_put_u64(json, NULL, listing->occurrences[i].listed);
                json_put_u64(json, NULL, listing->occurrences[i].time_ns);
                json_put_u64(json, NULL, listing->occurrences[i].period);
                json_put_u64(json, NULL, listing->occurrences[i].pc);
                json_put_u64(json, NULL, listing->occurrences[i].callers);
        }
        json_end_array(json);
}

static void write_listing(struct json_writer *json, const struct sample_page *page)
{
        if (page->listing.is_distinct)
                write_occurrences(json, &page->listing);
        if (page->listing.has_places) {
                write_places(json, &page->listing.places);
                write_attrs(json, &page->listing.attrs);
        }
        JSON_OBJECTS_FOREACH(i, json, "samples", page->listing.n_samples)
                write_sample(json, page, &page->listing.samples[i]);
}

static void write_totals(struct json_writer *json, const struct result *result,
                         const struct profile_totals *totals)
{
        json_begin_array(json, "events");
        for (size_t i = 0; i < MIN(result->n_events, LIMIT_EVENTS); i++) {
                const struct weight *weight = &totals->events[i];
                if (!result->events[i].sampled)
                        continue;

                json_begin_object(json, NULL);
                json_put_u64(json, "event", i);
                json_put_string(json, "name", result->events[i].name);
                json_put_u64(json, "samples", weight->samples);
                json_put_u64(json, "period", weight->period);
                json_end_object(json);
        }
        json_end_array(json);

        json_put_u64(json, "samples", totals->all.samples);
        if (totals->is_thread_time && !totals->has_several_events) {
                json_put_u64(json, "blocked_ns", totals->waited.blocked_ns);
                json_put_u64(json, "preempted_ns", totals->waited.preempted_ns);
        }
        if (totals->has_several_events)
                json_put_null(json, "period");
        else
                json_put_u64(json, "period", totals->all.period);
}

static void write_verdict(struct json_writer *json, const struct verdict *verdict)
{
        json_put_u64(json, "unsampled_period", verdict->unsampled);
        json_put_u64(json, "stacks", verdict->n_stacks);
        json_put_u64(json, "short_stacks", verdict->n_short_stacks);
        json_put_bool(json, "stacks_cut_short", verdict->lacks_frame_pointers);

        json_begin_object(json, "verdict");
        json_put_double(json, "sampled_share", verdict->sampled_share);
        json_put_double(json, "named_share", verdict->named_share);
        json_put_double(json, "whole_stack_share", verdict->whole_stack_share);
        JSON_OBJECTS_FOREACH(i, json, "shortfalls", verdict->n_shortfalls) {
                const struct shortfall *shortfall = &verdict->shortfalls[i];

                json_put_string(json, "kind", shortfall->kind);
                json_put_string(json, "cause", shortfall->cause);
                json_put_double(json, "share", shortfall->share);
                json_put_string(json, "message", shortfall->message);
                json_put_string(json, "remedy", shortfall->remedy);
        }
        json_end_object(json);
}

/* Periods of several events have no sum to take a share of. */
static void put_share(struct json_writer *json, const char *key, const struct sample_page *page,
                      struct weight weight)
{
        const struct profile_totals *totals = &page->profile.totals;

        if (totals->has_several_events)
                json_put_null(json, key);
        else
                json_put_double(json, key,
                                (double)weight.period / ((double)totals->all.period +
                                                         (double)page->verdict.unsampled));
}

static void add_name_part(struct buffer *name, const char *part)
{
        if (name->size > 0)
                buffer_add(name, ";", 1);
        buffer_add_text(name, part);
}

static const char *or_unknown(const char *name)
{
        return name && name[0] ? name : "[unknown]";
}

static void write_owner(struct json_writer *json, struct buffer *name, unsigned keys,
                        const struct row_owner *owner)
{
        if (keys & KEY_CGROUP) {
                json_put_string(json, "cgroup", or_unknown(owner->cgroup));
                json_put_string(json, "unit",
                                cgroup_unit(owner->cgroup, (char[NAME_MAX + 1]){ 0 }));
                add_name_part(name, or_unknown(owner->cgroup));
        }
        if (owner->process)
                json_put_string(json, "process", or_unknown(owner->process));
        if (keys & (KEY_COMMAND | KEY_PROCESS))
                add_name_part(name, or_unknown(owner->process));
        if (keys & (KEY_PROCESS | KEY_THREAD))
                put_id(json, "pid", owner->pid);
        if (keys & KEY_THREAD) {
                put_id(json, "tid", owner->tid);
                json_put_string(json, "thread", or_unknown(owner->thread));
                add_name_part(name, or_unknown(owner->thread));
        }
}

/* What the row stands for. */
static void write_subject(struct json_writer *json, const struct profile_rows *page,
                          const struct profile_row *row)
{
        CLEANUP(buffer_clear) struct buffer name = { 0 };

        if (!row->is_other)
                write_owner(json, &name, page->owner_keys, &row->owner);
        else
                add_name_part(&name, "[other]");
        if (row->is_other && page->by == PROFILE_BY_STACK)
                json_put_string(json, "process", "[other]");

        for (size_t i = 0; i < row->n_frames; i++) {
                const struct frame *frame = profile_row_frame(page, row, i);

                add_name_part(&name, page->by == PROFILE_BY_OBJECT ? frame->object : "");
                if (page->by == PROFILE_BY_OBJECT)
                        json_put_string(json, "object", frame->object);
                else
                        frame_add_name(&name, frame);
                if (page->by != PROFILE_BY_OBJECT && page->by != PROFILE_BY_STACK)
                        write_frame(json, "frame", frame);
        }
        if (page->by == PROFILE_BY_STACK) {
                json_begin_array(json, "frames");
                for (size_t i = 0; i < row->n_frames; i++)
                        json_put_u64(json, NULL, page->frame_numbers[row->first_frame + i]);
                json_end_array(json);
        }
        json_put_string(json, "name", name.data ?: "");
}

static void write_lacking(struct json_writer *json, const struct sample_page *page)
{
        json_put_u64(json, "lacking_count", page->profile.n_all_lacking);
        JSON_OBJECTS_FOREACH(i, json, "lacking", page->profile.n_lacking) {
                const struct lacking_object *object = &page->profile.lacking[i];

                json_put_string(json, "object", object->path);
                json_put_string(json, "build_id", object->build_id);
                put_share(json, "unnamed_share", page, object->unnamed);
                if (object->unlined.samples > 0) {
                        put_share(json, "unlined_share", page, object->unlined);
                        json_put_bool(json, "lines_cut", object->has_lines_cut);
                }
        }
}

static void write_waited(struct json_writer *json, const struct profile_rows *page,
                         const struct profile_row *row)
{
        if (!page->totals.is_thread_time || page->by == PROFILE_BY_STACK)
                return;
        json_put_u64(json, "blocked_ns", row->self_waited.blocked_ns);
        json_put_u64(json, "preempted_ns", row->self_waited.preempted_ns);
        json_put_u64(json, "total_blocked_ns", row->total_waited.blocked_ns);
        json_put_u64(json, "total_preempted_ns", row->total_waited.preempted_ns);
}

static void write_weights(struct json_writer *json, const struct sample_page *page,
                          const struct profile_row *row)
{
        json_put_u64(json, "samples", row->self.samples);
        json_put_u64(json, "period", row->self.period);
        json_put_u64(json, "total_samples", row->total.samples);
        json_put_u64(json, "total_period", row->total.period);
        write_waited(json, &page->profile, row);
        put_share(json, "self_share", page, row->self);
        put_share(json, "total_share", page, row->total);
}

/* Most rows of a large profile weigh what the one before does, and a share is slow to print. */
static void write_rows(struct json_writer *json, const struct sample_page *page)
{
        CLEANUP(buffer_clear) struct buffer weights = { 0 };

        JSON_OBJECTS_FOREACH(i, json, "rows", page->profile.n_rows) {
                const struct profile_row *row = &page->profile.rows[i];

                if (i == 0 || memcmp(row, row - 1, offsetof(struct profile_row, is_other)) != 0) {
                        buffer_resize(&weights, 0);
                        write_weights(&(struct json_writer){ &weights, .needs_comma = true }, page,
                                      row);
                }
                write_subject(json, &page->profile, row);
                buffer_add(json->out, weights.data, weights.size);
        }
        json->out->failed |= weights.failed;
}

static void write_profile(struct json_writer *json, const struct sample_page *page)
{
        write_totals(json, page->result, &page->profile.totals);
        write_verdict(json, &page->verdict);
        write_lacking(json, page);
        json_put_u64(json, "row_count", page->profile.n_all_rows);

        if (page->profile.by == PROFILE_BY_STACK) {
                json_begin_array(json, "frames");
                for (size_t i = 0; i < page->profile.n_frames; i++)
                        write_frame(json, NULL, &page->profile.frames[i]);
                json_end_array(json);
        }
        write_rows(json, page);
}

static bool write_page(struct json_writer *json, const struct call *call, void *answer)
{
        const struct sample_page *page = answer;

        json_put_u64(json, "session", page->result->session);
        json_put_u64(json, "run", page->result->run);
        json_put_u64(json, "trimmed_ns", page->trimmed_ns);
        (call->method->params == profile_params ? write_profile : write_listing)(json, page);
        next_write(json, page->next);
        return true;
}

static int read_keys(struct profile_query *query, json_object *params, struct error *err)
{
        snprintf(query->symbol, sizeof(query->symbol), "%s", field_text(params, "symbol") ?: "");

        int r = keys_parse(field_text(params, "by") ?: "symbol", &query->by, &query->owner_keys,
                           err);
        if (r == 0 && !query->symbol[0] &&
            (query->by == PROFILE_BY_CALLER || query->by == PROFILE_BY_CALLEE)) {
                error_hint(err, "Name the function with 'symbol' (--symbol).");
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "callers and callees are of one function");
        }
        return r;
}

static int on_query(struct call *call, json_object *params, struct error *err)
{
        struct sample_query query = {
                .what.order = field_choice(profile_params, params, "sort", PROFILE_SELF_FIRST),
                .what.addresses = field_flag(params, "addresses", false),
                .what.inlines = field_flag(params, "inlines", false),
                .is_profile = call->method->params == profile_params,
                .has_places = field_flag(params, "with_places", false),
                .is_distinct = field_flag(params, "distinct", false),
                .cursor = field_cursor(params, "cursor"),
                .limit = params_limit(params, DEFAULT_ENTRIES, SIZE_MAX),
        };
        struct sample_filter *filter = &query.what.filter;
        const char *cpus = field_text(params, "cpus");

        sample_filter_init(filter);
        filter->from_ns = field_number(params, "from_ns", filter->from_ns);
        filter->to_ns = field_number(params, "to_ns", filter->to_ns);
        filter->pid = field_number(params, "pid", filter->pid);
        filter->tid = field_number(params, "tid", filter->tid);
        filter->event = field_number(params, "event", filter->event);
        filter->wall = field_flag(params, "wall", false);
        snprintf(filter->cgroup, sizeof(filter->cgroup), "%s", field_text(params, "cgroup") ?: "");
        if (cpus && !string_equal(cpus, "all"))
                cpuset_parse(&filter->cpus, cpus);
        if (filter->to_ns < filter->from_ns) {
                error_hint(err, "Both count nanoseconds from the start of the run.");
                return error_set(err, ERROR_INVALID_PARAMS, "'to_ns' is before 'from_ns'");
        }

        if (query.is_distinct && query.has_places)
                return error_set(err, ERROR_INVALID_PARAMS,
                                 "'distinct' cannot be combined with 'with_places'");

        int r = read_keys(&query.what, params, err);
        if (r < 0)
                return r;

        r = store_samples(call->services->store, call_viewer(call), &call->session, &query,
                          call_reply_page, call);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot read samples: %s", strerror(-r));
        return 0;
}

const struct method sample_methods[] = {
        { "session.samples", ROLE_USER, samples_params, on_query, .write_page = write_page },
        { "session.profile", ROLE_USER, profile_params, on_query, .write_page = write_page },
        { 0 },
};
