/*
 * The syntax of a list of events. What each name means is in resolve.c.
 *
 *   list  = item { "," item }
 *   item  = event | [ name ] "{" event { "," event } "}" [ ":" modifiers ]
 *   event = name { ":" modifiers } | prefix "/" terms "/" [ [ ":" ] modifiers ]
 */
#include "daemon/events/event.h"

#include <fnmatch.h>

#include "daemon/events/encoding.h"
#include "daemon/events/known.h"
#include "daemon/machine/vendor/libpfm.h"

/* Some of libpfm4's unit masks are spelled with these too. */
#define AMBIGUOUS_MODIFIERS "IPSW"
#define MODIFIERS "ukhGHpD" AMBIGUOUS_MODIFIERS
#define GROUP_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
#define SPACES " \t\r\n"

enum {
        MAX_PRECISION = 3,
};

struct parser {
        struct event_list *list;
        struct resolver *resolver;
        const char *text;
        const char *at;
        struct error *err;
};

static int parser_refuse(const struct parser *parser, const char *fault)
{
        error_hint(parser->err, "Events are written as in 'cycles:u,{instructions,branches}' "
                                "or 'cpu/event=0x3c,edge/'.");
        return error_set(parser->err, ERROR_INVALID_PARAMS, "%s at byte %td of '%s'", fault,
                         parser->at - parser->text + 1, parser->text);
}

static bool parser_take(struct parser *parser, char wanted)
{
        parser->at += strspn(parser->at, SPACES);
        if (*parser->at != wanted)
                return false;
        parser->at++;
        return true;
}

static bool are_modifiers(const char *text)
{
        return *text && !text[strspn(text, MODIFIERS)];
}

static int modifiers_refuse(const char *modifiers, const char *subject, struct error *err)
{
        error_hint(err, "The modifiers are u (user), k (kernel), h (hypervisor), G (guest), "
                        "H (host), I (not idle), p (precise), P (most precise), D (pinned), "
                        "S (sample the group) and W (weak group). Their case matters.");
        if (!*modifiers)
                return error_set(err, ERROR_INVALID_PARAMS, "no modifier follows ':' in '%s'",
                                 subject);
        return error_set(err, ERROR_INVALID_PARAMS, "unknown modifier '%s' in '%s'", modifiers,
                         subject);
}

/* Naming a level leaves the others out. Naming more, here or on the group, lets those back in. */
static void attr_modify(struct perf_event_attr *attr, const char *modifiers, unsigned precision)
{
        if (strpbrk(modifiers, "ukh")) {
                bool all = !attr->exclude_user && !attr->exclude_kernel && !attr->exclude_hv;

                attr->exclude_user = (all || attr->exclude_user) && !strchr(modifiers, 'u');
                attr->exclude_kernel = (all || attr->exclude_kernel) && !strchr(modifiers, 'k');
                attr->exclude_hv = (all || attr->exclude_hv) && !strchr(modifiers, 'h');
        }
        if (strpbrk(modifiers, "GH")) {
                attr->exclude_guest = !strchr(modifiers, 'G');
                attr->exclude_host = !strchr(modifiers, 'H');
        }
        attr->exclude_idle = strchr(modifiers, 'I') != NULL;
        attr->pinned = strchr(modifiers, 'D') != NULL;
        attr->precise_ip = precision;
}

static int event_finish(struct pmu_event *event, const char *modifiers, struct error *err)
{
        unsigned precision = 0;

        for (const char *letter = modifiers; *letter; letter++)
                precision += *letter == 'p';
        if (precision > MAX_PRECISION)
                return error_set(err, ERROR_INVALID_PARAMS, "'%s' has more than %d p modifiers",
                                 event->name, MAX_PRECISION);

        for (size_t i = 0; i < event->n_encodings; i++)
                event->needs_precision |= encoding_needs_precision(&event->encodings[i]);
        event->wants_most_precision =
                strchr(modifiers, 'P') || (event->needs_precision && precision == 0);
        event->is_read_by_leader = strchr(modifiers, 'S');
        event->is_weak = strchr(modifiers, 'W');
        for (size_t i = 0; i < event->n_encodings; i++) {
                struct encoding *encoding = &event->encodings[i];

                attr_modify(&encoding->attr, modifiers,
                            event->wants_most_precision ? 0 : precision);
                encoding->fixed_counter = encoding_fixed_counter(encoding);
                event->restricted = event->restricted ?: encoding_restriction(encoding);
        }
        return 0;
}

/* The slash that ends the terms which begin at text, or NULL. */
static const char *terms_end(const char *text)
{
        for (bool quoted = false; *text; text++) {
                if (*text == '/' && !quoted)
                        return text;
                quoted ^= *text == '\'';
        }
        return NULL;
}

static int event_read_terms(struct pmu_event *event, struct resolver *resolver, char *text,
                            struct buffer *modifiers, struct error *err)
{
        const char *prefix = terms_trim(strsep(&text, "/"));
        char *end = text + (terms_end(text) - text);
        const char *suffix = end + 1 + (end[1] == ':');
        struct terms terms;

        if (end[1] && !are_modifiers(suffix))
                return modifiers_refuse(suffix, event->name, err);
        buffer_add_text(modifiers, suffix);
        *end = '\0';

        int r = terms_split(&terms, text, err);
        if (r == 0)
                r = resolve_terms(event, resolver, prefix, &terms, err);
        event->period = terms.period;
        event->frequency_hz = terms.frequency_hz;
        if (r == 0 && terms.name && string_set(&event->name, terms.name) < 0)
                return error_no_memory(err);
        return r;
}

/* Whether the name's last part is libpfm4's, as in "L2_LINES_IN:S". */
static bool ends_in_unit_mask(const struct resolver *resolver, const char *name, const char *last)
{
        struct perf_event_attr attr;
        struct error ignored;

        return strpbrk(last, AMBIGUOUS_MODIFIERS) && strpbrk(name, "._") &&
               libpfm_encode(resolver->machine->libpfm, &attr, name, &ignored) > 0;
}

static int event_read_name(struct pmu_event *event, struct resolver *resolver, char *name,
                           struct buffer *modifiers, struct error *err)
{
        struct generic generic;
        uint64_t raw;
        char *colon;

        while ((colon = strrchr(name, ':')) && are_modifiers(colon + 1) &&
               !ends_in_unit_mask(resolver, name, colon + 1)) {
                buffer_add_text(modifiers, colon + 1);
                *colon = '\0';
        }

        /* Else "cycles:x" would pass for a tracepoint. */
        colon = strchr(name, ':');
        if (colon) {
                *colon = '\0';
                if (generic_find(&generic, name) || generic_find_tool(name) ||
                    terms_parse_raw(&raw, name) == 0)
                        return modifiers_refuse(colon + 1, event->name, err);
                *colon = ':';
        }
        return resolve_name(event, resolver, name, err);
}

/* Where the event that begins at text ends, or NULL if its terms are not closed. */
static const char *event_end(const char *text)
{
        const char *end = text + strcspn(text, breakpoint_is_named(text) ? ",{}" : ",{}/");

        if (*end != '/')
                return end;
        end = terms_end(end + 1);
        return end ? end + strcspn(end, ",{}") : NULL;
}

/* Changes the text. */
static int parser_add_event(struct parser *parser, char *text, unsigned group,
                            const char *group_modifiers)
{
        CLEANUP(buffer_clear) struct buffer modifiers = { 0 };
        struct event_list *list = parser->list;
        struct error *err = parser->err;

        if (list->n_events >= LIMIT_EVENTS) {
                error_hint(err, "Split them over several sessions.");
                return error_set(err, ERROR_LIMIT, "more than %d events", LIMIT_EVENTS);
        }

        struct pmu_event *event = ARRAY_APPEND(list->events, list->n_events);
        if (!event || string_set(&event->name, text) < 0)
                return error_no_memory(err);
        event->scale = 1;
        event->group = group;

        int r = strchr(text, '/') && !breakpoint_is_named(text)
                        ? event_read_terms(event, parser->resolver, text, &modifiers, err)
                        : event_read_name(event, parser->resolver, text, &modifiers, err);
        if (r < 0)
                return r;

        buffer_add_text(&modifiers, group_modifiers);
        return modifiers.failed ? error_no_memory(err)
                                : event_finish(event, modifiers.data ?: "", err);
}

/* "SYSTEM:NAME", where either has wildcards, and any modifiers after it. */
struct expansion {
        struct parser *parser;
        const char *pattern;
        const char *modifiers;
        unsigned group;
        const char *group_modifiers;
        size_t n_matches;
};

static int expansion_visit(const struct known_event *known, void *context)
{
        struct expansion *expansion = context;
        struct event_list *list = expansion->parser->list;
        CLEANUP(buffer_clear) struct buffer name = { 0 };

        if (fnmatch(expansion->pattern, known->name, FNM_CASEFOLD) != 0)
                return 0;

        buffer_add_format(&name, "%s%s", known->name, expansion->modifiers);
        int r = name.failed ? error_no_memory(expansion->parser->err)
                            : parser_add_event(expansion->parser, name.data, expansion->group,
                                               expansion->group_modifiers);
        if (r >= 0)
                list->events[list->n_events - 1].skips_trial = expansion->n_matches++ > 0;
        return r;
}

static int parser_add_matches(struct parser *parser, const char *text, unsigned group,
                              const char *group_modifiers)
{
        const char *modifiers = strchrnul(strchr(text, ':') + 1, ':');
        CLEANUP(free) char *pattern = strndup(text, (size_t)(modifiers - text));
        struct expansion expansion = { parser, pattern, modifiers, group, group_modifiers };
        struct error *err = parser->err;

        if (!pattern)
                return error_no_memory(err);
        if (parser->resolver->machine->hides_tracepoints) {
                error_hint(err, "Leave it out, or ask to be made an operator.");
                return error_set(err, ERROR_DENIED,
                                 "cannot count '%s': only an operator may use tracepoints", text);
        }

        int r = known_walk(parser->resolver, "tracepoint", true, expansion_visit, &expansion);
        if (r < 0)
                return err->kind ? r : sysfs_failure(err, r, text);
        if (expansion.n_matches > 0)
                return 0;
        error_hint(err, "'pmuctl list' shows the tracepoints, if tracefs is mounted at "
                        "/sys/kernel/tracing.");
        return error_set(err, ERROR_INVALID_PARAMS, "no tracepoint matches '%s'", pattern);
}

static int parser_read_event(struct parser *parser, unsigned group, const char *group_modifiers)
{
        parser->at += strspn(parser->at, SPACES);
        const char *end = event_end(parser->at);
        if (!end)
                return parser_refuse(parser, "a closing '/' is missing from the event");
        if (end == parser->at)
                return parser_refuse(parser, *end == '{' ? "a group stands within a group"
                                                         : "an event is missing");

        CLEANUP(free) char *text = strndup(parser->at, (size_t)(end - parser->at));
        if (!text)
                return error_no_memory(parser->err);
        parser->at = end;

        terms_trim(text);
        if (strpbrk(text, "*?[") && strchr(text, ':') && !strchr(text, '/'))
                return parser_add_matches(parser, text, group, group_modifiers);
        return parser_add_event(parser, text, group, group_modifiers);
}

/* What follows the group whose members begin at text, or NULL if it is not closed. */
static const char *group_suffix(const char *text)
{
        while ((text = event_end(text + strspn(text, SPACES))) && *text)
                if (*text++ == '}')
                        return text + strspn(text, SPACES);
        return NULL;
}

/* Looks ahead for the group's modifiers, since they count for each member. */
static int parser_read_group(struct parser *parser)
{
        const char *suffix = group_suffix(parser->at) ?: "";
        size_t n_suffix = *suffix == ':' ? strcspn(suffix, ",{}" SPACES) : 0;
        CLEANUP(free) char *modifiers = n_suffix ? strndup(suffix + 1, n_suffix - 1) : strdup("");
        if (!modifiers)
                return error_no_memory(parser->err);
        if (n_suffix > 0 && !are_modifiers(modifiers))
                return modifiers_refuse(modifiers, parser->text, parser->err);

        unsigned group = ++parser->list->n_groups;
        do {
                int r = parser_read_event(parser, group, modifiers);
                if (r < 0)
                        return r;
        } while (parser_take(parser, ','));

        if (!parser_take(parser, '}'))
                return parser_refuse(parser, "a '}' is missing");
        parser->at += strspn(parser->at, SPACES) + n_suffix;
        return 0;
}

/* perf lets a group have a name, and shows it nowhere. */
static bool parser_take_group(struct parser *parser)
{
        const char *name = parser->at + strspn(parser->at, SPACES);
        const char *end = name + strspn(name, GROUP_NAME_CHARACTERS);

        if (*end != '{')
                return false;
        parser->at = end + 1;
        return true;
}

static int parser_read_list(struct parser *parser)
{
        do {
                int r = parser_take_group(parser) ? parser_read_group(parser)
                                                  : parser_read_event(parser, 0, "");
                if (r < 0)
                        return r;
        } while (parser_take(parser, ','));

        if (*parser->at)
                return parser_refuse(parser, *parser->at == '}' ? "a '}' closes no group"
                                                                : "a ',' is missing");
        return 0;
}

int event_list_resolve(struct event_list *list, struct resolver *resolver, const char *text,
                       struct error *err)
{
        struct parser parser = { list, resolver, text, text, err };
        size_t n_events = list->n_events;
        unsigned n_groups = list->n_groups;

        if (strlen(text) > LIMIT_EVENT_BYTES) {
                error_hint(err, "Split it over several entries of 'events'.");
                return error_set(err, ERROR_LIMIT, "a list of events is longer than %d bytes",
                                 LIMIT_EVENT_BYTES);
        }

        int r = parser_read_list(&parser);
        if (r < 0) {
                event_list_truncate(list, n_events);
                list->n_groups = n_groups;
        }
        return r;
}

int event_list_parse(struct event_list *list, const struct machine *machine, const char *text,
                     struct error *err)
{
        CLEANUP(resolver_clear) struct resolver resolver = resolver_for(machine);

        return event_list_resolve(list, &resolver, text, err);
}

const struct encoding *event_encoding_for(const struct pmu_event *event, const struct pmu *pmu)
{
        for (size_t i = 0; i < event->n_encodings; i++)
                if (event->encodings[i].pmu == pmu)
                        return &event->encodings[i];
        return NULL;
}

bool events_share_counters(const struct pmu_event *a, const struct pmu_event *b)
{
        if (a->n_encodings == 0 || a->n_encodings != b->n_encodings)
                return false;

        for (size_t i = 0; i < a->n_encodings; i++)
                if (a->encodings[i].pmu != b->encodings[i].pmu || a->encodings[i].pmu->unlimited)
                        return false;
        return true;
}

void event_list_truncate(struct event_list *list, size_t n_events)
{
        while (list->n_events > n_events) {
                struct pmu_event *event = &list->events[--list->n_events];

                free(event->name);
                free(event->unit);
                free(event->encodings);
                free(event->unsupported);
        }
}

void event_list_clear(struct event_list *list)
{
        event_list_truncate(list, 0);
        free(list->events);
        *list = (struct event_list){ 0 };
}
