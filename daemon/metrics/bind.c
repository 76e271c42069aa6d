/*
 * Each metric that a formula refers to becomes one step of the bound formula, however often it is
 * mentioned. A condition that does not depend on counts is decided here, so that only the branch
 * taken brings events. Every other constant is written out as a number.
 */
#include "daemon/metrics/resolved.h"

#include <math.h>
#include <strings.h>

#include "daemon/machine/vendor/mapfile.h"
#include "proto/formula.h"

#define NO_STEP SIZE_MAX

enum {
        /* Of operators within operators, through all references. */
        MAX_DEPTH = 1024,
};

/* A metric that the formula is made of. */
struct part {
        struct metric_ref ref;
        struct formula formula;
        size_t step;
        /* It is being bound, so a mention of it now would be circular. */
        bool is_open;
        /* NaN if it depends on counts. */
        double constant;
        bool knows_constant;
};

struct binder {
        struct metric_scope *scope;
        struct resolved_formula *resolved;
        const char *modifiers;
        struct part parts[FORMULA_MAX_STEPS - 1];
        size_t n_parts;
        size_t n_steps;
        unsigned depth;
        struct error *err;
};

static void binder_free(struct binder *binder)
{
        for (size_t i = 0; i < binder->n_parts; i++)
                formula_clear(&binder->parts[i].formula);
        free(binder);
}
DEFINE_CLEANUP(struct binder, binder_free)

static const char *ref_formula(const struct metric_ref *ref, size_t which)
{
        return ref->own ? ref->own->parts[which] : ref->table->formula;
}

/* Only the tables' formulas can fail: own ones were checked when they were read. */
static int part_parse(struct part *part, const char *text, struct error *err)
{
        const struct table_entry *entry = part->ref.table ? &part->ref.table->entry : NULL;

        if (entry && entry->fault)
                return error_set(err, ERROR_UNSUPPORTED, "%s", entry->fault);

        formula_clear(&part->formula);
        int r = formula_parse(&part->formula, text, err);
        if (r < 0 && r != -ENOMEM && entry)
                return error_set(err, ERROR_UNSUPPORTED, "%s: %s: %s", entry->file, entry->name,
                                 err->message);
        return r;
}

static struct part *binder_part(struct binder *binder, const struct metric_ref *ref)
{
        for (struct part *part = binder->parts; part < binder->parts + binder->n_parts; part++)
                if (part->ref.own == ref->own && part->ref.table == ref->table)
                        return part;
        if (binder->n_parts == ARRAY_SIZE(binder->parts))
                return NULL;

        binder->parts[binder->n_parts] = (struct part){ *ref, .step = NO_STEP };
        return &binder->parts[binder->n_parts++];
}

/* The tables' formulas see only the tables' metrics. */
static bool binder_find_metric(struct binder *binder, struct metric_ref *ret,
                               const struct part *from, const char *name)
{
        struct metric_scope *scope = binder->scope;
        struct error ignored;

        *ret = (struct metric_ref){ from->ref.own ? definitions_find(scope->definitions, name, NULL)
                                                  : NULL };
        if (ret->own && !ret->own->is_bundle)
                return true;
        return resolver_load_tables(&scope->resolver, &ignored) == 0 &&
               scope_find_in_tables(scope, ret, name, from->ref.pmu);
}

/* How many PMUs count it. 0 if none does. */
static size_t binder_count_sources(struct binder *binder, const struct part *from, const char *name)
{
        CLEANUP(resolved_clear) struct resolved_formula scratch = { 0 };
        struct error ignored;

        int r = spelling_add_event(&scratch, &binder->scope->resolver, name, "", from->ref.pmu,
                                   &ignored);
        return r < 0 ? 0 : scratch.list.events[r].n_encodings;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static double binder_constant(struct binder *binder, const struct part *part, uint32_t index);

static double binder_metric_constant(struct binder *binder, const struct part *from,
                                     const char *name)
{
        struct metric_ref ref;
        struct error ignored;

        struct part *part = binder_find_metric(binder, &ref, from, name) && ref.table
                                    ? binder_part(binder, &ref)
                                    : NULL;
        if (!part || part->is_open)
                return NAN;
        if (!part->knows_constant) {
                part->knows_constant = true;
                part->constant = NAN;
                if (part_parse(part, ref.table->formula, &ignored) == 0)
                        part->constant = binder_constant(binder, part, part->formula.root);
        }
        return part->constant;
}

static double binder_leaf_constant(struct binder *binder, const struct part *part,
                                   const struct formula_node *node)
{
        const struct machine *machine = binder->scope->resolver.machine;
        char name[LIMIT_NAME_BYTES + 1];
        double value = NAN;

        spelling_unescape(name, node->text, node->size);
        switch (node->op) {
        case OP_NUMBER:
                return node->value.number;
        case OP_NAME:
                return binder_metric_constant(binder, part, name);
        case OP_CONSTANT:
                scope_constant(binder->scope, &value, name);
                return value;
        case OP_HAS_EVENT:
                return binder_count_sources(binder, part, name) > 0;
        case OP_SOURCE_COUNT:
                return (double)binder_count_sources(binder, part, name);
        case OP_IS_CPUID:
                return processor_id_matches(name, (part->ref.pmu ? part->ref.pmu->cpuid : NULL)
                                                          ?: machine->cpuid);
        default:
                return NAN;
        }
}

/* NaN if it depends on counts. */
static double binder_constant(struct binder *binder, const struct part *part, uint32_t index)
{
        if (index == NO_NODE)
                return 0;
        if (binder->depth == MAX_DEPTH)
                return NAN;

        const struct formula_node *node = &part->formula.nodes[index];
        binder->depth++;
        double value = binder_constant(binder, part, node->operands[1]);
        if (node->op < OP_PARENTHESES)
                value = binder_leaf_constant(binder, part, node);
        else if (node->op != OP_IF)
                value = formula_apply(node->op, binder_constant(binder, part, node->operands[0]),
                                      value);
        else if (!isnan(value))
                value = binder_constant(binder, part, node->operands[value != 0 ? 0 : 2]);
        binder->depth--;
        return value;
}

/* What can be taken back after a failure. */
struct binder_mark {
        size_t n_events;
        size_t n_steps;
        size_t text_size;
        bool has_lack;
};

static struct binder_mark binder_mark(const struct binder *binder)
{
        const struct resolved_formula *resolved = binder->resolved;

        return (struct binder_mark){ resolved->list.n_events, binder->n_steps, resolved->text.size,
                                     resolved->lack[0] != '\0' };
}

static void binder_return(struct binder *binder, struct binder_mark mark)
{
        event_list_truncate(&binder->resolved->list, mark.n_events);
        if (binder->resolved->text.size > mark.text_size)
                buffer_resize(&binder->resolved->text, mark.text_size);
        if (!mark.has_lack)
                binder->resolved->lack[0] = '\0';
        binder->n_steps = mark.n_steps;
        for (size_t i = 0; i < binder->n_parts; i++)
                if (binder->parts[i].step >= mark.n_steps)
                        binder->parts[i].step = NO_STEP;
}

static int binder_write(struct binder *binder, struct buffer *out, const struct part *part,
                        uint32_t index);

static int binder_write_formula(struct binder *binder, struct buffer *out, struct part *part,
                                const char *text)
{
        int r = part_parse(part, text, binder->err);
        if (r < 0)
                return r;

        part->is_open = true;
        r = binder_write(binder, out, part, part->formula.root);
        part->is_open = false;
        return r == 0 && out->failed ? error_no_memory(binder->err) : r;
}

static void binder_add_step(struct binder *binder, struct part *part, const char *text)
{
        buffer_add_format(&binder->resolved->text, "%s; ", text);
        part->step = binder->n_steps++;
}

/* Of an own metric's formulas it takes the first whose names are known. */
static int binder_bind_part(struct binder *binder, struct part *part)
{
        size_t n_formulas = part->ref.own ? part->ref.own->n_parts : 1;
        struct binder_mark mark = binder_mark(binder);
        int r = 0;

        for (size_t i = 0; part->step == NO_STEP && i < n_formulas; i++) {
                CLEANUP(buffer_clear) struct buffer text = { 0 };

                r = binder_write_formula(binder, &text, part, ref_formula(&part->ref, i));
                if (r == 0)
                        binder_add_step(binder, part, text.data);
                else
                        binder_return(binder, mark);
        }
        return r;
}

/* For a formula that is written out all the same, so that its events can be told. */
static void binder_write_lack(struct binder *binder, struct buffer *out, const char *what,
                              const char *name, const char *source)
{
        struct resolved_formula *resolved = binder->resolved;

        buffer_add_text(out, "NaN");
        if (!resolved->lack[0])
                snprintf(resolved->lack, sizeof(resolved->lack), "it needs %s%s, which %s not tell",
                         what, name, source);
}

/* perf's formulas take an event's count as it is, and not times its scale. */
static int binder_write_named_event(struct binder *binder, struct buffer *out,
                                    const struct part *part, const char *name)
{
        struct resolver *resolver = &binder->scope->resolver;
        double latency;

        if (spelling_retire_latency(&latency, resolver, name)) {
                if (latency > 0)
                        buffer_add_format(out, "%.17g", latency);
                else
                        binder_write_lack(binder, out, "the retirement latency ", name,
                                          "these tables do");
                return 0;
        }

        int index = spelling_add_event(binder->resolved, resolver, name, binder->modifiers,
                                       part->ref.pmu, binder->err);
        if (index < 0)
                return index;

        const struct pmu_event *event = &binder->resolved->list.events[index];
        double divisor = event->tool != TOOL_NONE ? NS_PER_S : event->scale;
        if (divisor == 1)
                buffer_add_format(out, "[%d]", index);
        else
                buffer_add_format(out, "([%d] / %.17g)", index, divisor);
        return 0;
}

static int binder_write_name(struct binder *binder, struct buffer *out, const struct part *from,
                             const char *name)
{
        struct metric_ref ref;

        if (!binder_find_metric(binder, &ref, from, name))
                return binder_write_named_event(binder, out, from, name);

        struct part *part = binder_part(binder, &ref);
        if (!part)
                return error_set(binder->err, ERROR_UNSUPPORTED,
                                 "it is made of more than %d metrics", FORMULA_MAX_STEPS - 1);
        /* A metric may have the name of one of its events. */
        if (part->is_open && binder_count_sources(binder, from, name) > 0)
                return binder_write_named_event(binder, out, from, name);
        if (part->is_open)
                return error_set(binder->err, ERROR_UNSUPPORTED, "metric '%s' is made of itself",
                                 name);

        int r = binder_bind_part(binder, part);
        if (r == 0)
                buffer_add_format(out, "$%zu", part->step);
        return r;
}

static int binder_write_leaf(struct binder *binder, struct buffer *out, const struct part *part,
                             const struct formula_node *node)
{
        char name[LIMIT_NAME_BYTES + 1];
        double value;

        if (node->op == OP_NUMBER || node->op == OP_SECONDS) {
                buffer_add(out, node->text, node->size);
                return 0;
        }
        if (node->op == OP_EVENT) {
                CLEANUP(free) char *event = strndup(node->text, node->size);
                int r = event ? resolved_add_event(binder->resolved, &binder->scope->resolver,
                                                   event, binder->modifiers, NULL, binder->err)
                              : error_no_memory(binder->err);

                buffer_add_format(out, "[%d]", r);
                return MIN(r, 0);
        }

        spelling_unescape(name, node->text, node->size);
        if (node->op == OP_NAME)
                return binder_write_name(binder, out, part, name);
        if (node->op == OP_CONSTANT && scope_constant(binder->scope, &value, name) < 0)
                return error_set(binder->err, ERROR_UNSUPPORTED, "there is no constant #%s", name);

        value = binder_leaf_constant(binder, part, node);
        if (node->op == OP_SOURCE_COUNT && value == 0)
                return binder_write_named_event(binder, out, part, name);
        if (isnan(value))
                binder_write_lack(binder, out, "#", name, "this machine does");
        else
                buffer_add_format(out, "%.17g", value);
        return 0;
}

/* In the pattern a digit stands for that operand, and '@' for the node's own text. */
static int binder_write_pattern(struct binder *binder, struct buffer *out, const struct part *part,
                                const struct formula_node *node, const char *pattern)
{
        int r = 0;

        for (; r == 0 && *pattern; pattern++)
                if (*pattern >= '0' && *pattern <= '2')
                        r = binder_write(binder, out, part, node->operands[*pattern - '0']);
                else if (*pattern == '@')
                        buffer_add(out, node->text, node->size);
                else
                        buffer_add(out, pattern, 1);
        return r;
}

static const char *binder_pattern(struct binder *binder, const struct part *part,
                                  const struct formula_node *node)
{
        if (node->op < OP_MIN)
                return node->op == OP_NEGATE ? "-0" : "(0)";
        if (node->op < OP_IF)
                return node->op < OP_OR ? "@(0, 1)" : "0 @ 1";

        /* An `if` never stands where its branches would need parentheses. */
        double condition = binder_constant(binder, part, node->operands[1]);
        return isnan(condition) ? "0 if 1 else 2" : condition != 0 ? "0" : "2";
}

static int binder_write(struct binder *binder, struct buffer *out, const struct part *part,
                        uint32_t index)
{
        const struct formula_node *node = &part->formula.nodes[index];

        if (binder->depth == MAX_DEPTH)
                return error_set(binder->err, ERROR_UNSUPPORTED,
                                 "it has more than %d operators within each other", MAX_DEPTH);

        binder->depth++;
        int r = node->op < OP_PARENTHESES
                        ? binder_write_leaf(binder, out, part, node)
                        : binder_write_pattern(binder, out, part, node,
                                               binder_pattern(binder, part, node));
        binder->depth--;
        return r;
}
/* NOLINTEND(misc-no-recursion) */

/* A threshold must not take the metric away from a user or from a process. */
static bool threshold_asks_for_more(const struct binder *binder, struct binder_mark mark)
{
        const struct resolved_formula *resolved = binder->resolved;
        size_t n_events = resolved->list.n_events;

        return (resolved->lack[0] && !mark.has_lack) ||
               (resolved_is_restricted(resolved, mark.n_events, n_events) &&
                !resolved_is_restricted(resolved, 0, mark.n_events));
}

/* Leaves `out` empty if the threshold cannot be had. */
static void binder_write_threshold(struct binder *binder, struct buffer *out,
                                   const struct metric_ref *ref, const char *text)
{
        struct binder_mark mark = binder_mark(binder);
        struct part threshold = { *ref };

        if (binder_write_formula(binder, out, &threshold, text) < 0 ||
            threshold_asks_for_more(binder, mark)) {
                binder_return(binder, mark);
                buffer_clear(out);
        }
        formula_clear(&threshold.formula);
}

static int binder_run(struct binder *binder, const struct metric_ref *ref)
{
        CLEANUP(buffer_clear) struct buffer value = { 0 };
        CLEANUP(buffer_clear) struct buffer threshold = { 0 };
        const char *condition = ref->own ? ref->own->threshold : ref->table->threshold;
        double scale = ref->own ? 1 : ref->table->entry.scale;
        struct resolved_formula *resolved = binder->resolved;
        struct part *root = binder_part(binder, ref);

        int r = binder_write_formula(binder, &value, root, resolved->source);
        if (r < 0)
                return r;

        resolved->n_value_events = resolved->list.n_events;
        if (condition || scale != 1)
                binder_add_step(binder, root, value.data);
        if (condition)
                binder_write_threshold(binder, &threshold, ref, condition);

        if (scale != 1)
                buffer_add_format(&resolved->text, "%.17g * ", scale);
        if (root->step == NO_STEP)
                buffer_add_text(&resolved->text, value.data);
        else
                buffer_add_format(&resolved->text, "$%zu", root->step);
        if (threshold.data)
                buffer_add_format(&resolved->text, " ~ %s", threshold.data);
        return resolved->text.failed ? error_no_memory(binder->err) : 0;
}

static bool ref_wants_group(struct metric_scope *scope, const struct metric_ref *ref)
{
        double has_smt = 0;

        switch (ref->own ? GROUPING_ALWAYS : ref->table->grouping) {
        case GROUPING_UNLESS_WATCHDOG:
                return !machine_has_watchdog(scope->resolver.machine);
        case GROUPING_UNLESS_SMT:
                scope_constant(scope, &has_smt, "smt_on");
                return has_smt == 0;
        case GROUPING_NEVER:
                return false;
        default:
                return true;
        }
}

int formula_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                    const struct metric_ref *ref, size_t which, const char *modifiers,
                    struct error *err)
{
        CLEANUP(binder_free) struct binder *binder = calloc(1, sizeof(*binder));
        bool skipped_hints = scope->resolver.skips_hints;

        if (!binder)
                return error_no_memory(err);

        resolved_clear(ret);
        ret->ref = *ref;
        ret->source = ref_formula(ref, which);
        ret->is_grouped = ref_wants_group(scope, ref);
        binder->scope = scope;
        binder->resolved = ret;
        binder->modifiers = modifiers;
        binder->err = err;

        scope->resolver.skips_hints = true;
        int r = binder_run(binder, ref);
        scope->resolver.skips_hints = skipped_hints;
        return r;
}

/* The search among a metric's formulas. */
struct choice {
        struct metric_scope *scope;
        const char *modifiers;
        bool tries;
        /* How far the best so far has come. */
        enum {
                CAME_NOWHERE,
                CAME_TO_NAMES,
                CAME_TO_EVENTS,
                CAME_TO_GROUPS,
                CAME_THROUGH
        } best;
        struct resolved_formula *resolved;
        struct error *err;
};

static int choice_consider(struct choice *choice, const struct metric_ref *ref, size_t which)
{
        CLEANUP(resolved_clear) struct resolved_formula resolved = { 0 };
        struct error cause = { 0 };
        unsigned came = CAME_TO_NAMES;

        if (formula_resolve(&resolved, choice->scope, ref, which, choice->modifiers, &cause) == 0) {
                bool was_grouped = resolved.is_grouped;

                if (choice->tries && resolved_check(&resolved, choice->scope, &cause) < 0)
                        came = CAME_TO_EVENTS;
                else
                        came = resolved.is_grouped == was_grouped ? CAME_THROUGH : CAME_TO_GROUPS;
        }

        bool is_fatal = came < CAME_TO_GROUPS && cause.kind != ERROR_UNSUPPORTED;
        if (came <= choice->best && !is_fatal)
                return 0;

        choice->best = came;
        *choice->err = cause;
        resolved_clear(choice->resolved);
        *choice->resolved = resolved;
        resolved = (struct resolved_formula){ 0 };
        return is_fatal ? error_kind_errno(cause.kind) : 0;
}

int metric_resolve(struct resolved_formula *ret, struct metric_scope *scope,
                   const struct metric_ref *ref, const char *modifiers, bool tries,
                   struct error *err)
{
        struct choice choice = { scope, modifiers, tries, .resolved = ret, .err = err };
        struct metric_ref namesake;
        int r = 0;

        for (size_t i = 0;
             r == 0 && choice.best < CAME_THROUGH && i < (ref->own ? ref->own->n_parts : 1); i++)
                r = choice_consider(&choice, ref, i);
        if (r == 0 && choice.best < CAME_TO_GROUPS && ref->own &&
            (r = resolver_load_tables(&scope->resolver, err)) == 0 &&
            scope_find_in_tables(scope, &namesake, ref->own->name, NULL)) {
                /* It is made for this processor, so its failure says more. */
                choice.best = CAME_NOWHERE;
                r = choice_consider(&choice, &namesake, 0);
        }
        if (r < 0)
                return r;
        return choice.best < CAME_TO_GROUPS ? error_kind_errno(ERROR_UNSUPPORTED) : 0;
}
