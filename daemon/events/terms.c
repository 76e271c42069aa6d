#include "daemon/events/terms.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "proto/text.h"

static const char *const config_names[] = { "config", "config1", "config2" };

/* Some bits of one of the configs, which need not be next to each other. */
struct format_field {
        size_t config;
        uint64_t mask;
};

struct encoder {
        struct resolver *resolver;
        struct kernel *kernel;
        const struct pmu *pmu;
        const struct pmu_files *files;
        /* The term that names an event, or NULL. */
        const struct term *event;
        uint64_t configs[ARRAY_SIZE(config_names)];
        struct error *err;
};

char *terms_trim(char *text)
{
        char *end = text + strlen(text);

        while (end > text && isspace((unsigned char)end[-1]))
                *--end = '\0';
        while (isspace((unsigned char)*text))
                text++;
        return text;
}

int terms_parse_raw(uint64_t *ret, const char *word)
{
        if (tolower((unsigned char)*word++) != 'r')
                return -EINVAL;
        if (strncasecmp(word, "0x", 2) == 0)
                word += 2;
        if (!*word || word[strspn(word, "0123456789abcdefABCDEF")])
                return -EINVAL;

        errno = 0;
        *ret = strtoull(word, NULL, 16);
        return errno ? -ERANGE : 0;
}

/* As strsep() at commas, but not at those within single quotes. */
static char *term_cut(char **rest)
{
        char *start = *rest;
        char *end = start;

        for (bool quoted = false; *end && (quoted || *end != ','); end++)
                quoted ^= *end == '\'';
        *rest = *end ? end + 1 : NULL;
        *end = '\0';
        return start;
}

static const struct term *terms_find(const struct terms *terms, const char *key)
{
        for (size_t i = 0; i < terms->n_items; i++)
                if (strcasecmp(terms->items[i].key, key) == 0)
                        return &terms->items[i];
        return NULL;
}

static int terms_set_name(struct terms *terms, char *name, struct error *err)
{
        size_t length = name ? strlen(name) : 0;

        if (length >= 2 && name[0] == '\'' && name[length - 1] == '\'') {
                name[length - 1] = '\0';
                name++;
                length -= 2;
        }
        if (length == 0 || length > LIMIT_NAME_BYTES)
                return error_set(err, ERROR_INVALID_PARAMS, "name= takes 1 to %d bytes",
                                 LIMIT_NAME_BYTES);
        terms->name = name;
        return 0;
}

static int terms_set_rate(struct terms *terms, uint64_t *rate, const char *key, const char *value,
                          struct error *err)
{
        if (terms->period > 0 || terms->frequency_hz > 0)
                return error_set(err, ERROR_INVALID_PARAMS, "an event takes one period= or freq=");
        if (!value || number_parse(value, rate) < 0 || *rate == 0 || *rate > INT64_MAX)
                return error_set(err, ERROR_INVALID_PARAMS, "%s= takes a number from 1 to 2^63 - 1",
                                 key);
        return 0;
}

static int terms_add(struct terms *terms, char *text, struct error *err)
{
        char *value = text;
        const char *key = terms_trim(strsep(&value, "="));
        bool is_name = strcasecmp(key, "name") == 0;

        value = value ? terms_trim(value) : NULL;
        if (!*key)
                return error_set(err, ERROR_INVALID_PARAMS, "a term has no name");
        if (terms_find(terms, key) || (is_name && terms->name))
                return error_set(err, ERROR_INVALID_PARAMS, "term '%s' is given twice", key);
        if (is_name)
                return terms_set_name(terms, value, err);
        if (strcasecmp(key, "period") == 0)
                return terms_set_rate(terms, &terms->period, key, value, err);
        if (strcasecmp(key, "freq") == 0)
                return terms_set_rate(terms, &terms->frequency_hz, key, value, err);
        if (terms->n_items == MAX_TERMS)
                return error_set(err, ERROR_LIMIT, "an event has more than %d terms", MAX_TERMS);

        terms->items[terms->n_items++] = (struct term){ key, value };
        return 0;
}

int terms_split(struct terms *ret, char *text, struct error *err)
{
        int r = 0;

        *ret = (struct terms){ 0 };
        if (!*terms_trim(text))
                return 0;
        while (r == 0 && text)
                r = terms_add(ret, term_cut(&text), err);
        return r;
}

int terms_has_event(struct resolver *resolver, const struct pmu *pmu, uint64_t number,
                    struct error *err)
{
        static const char prefix[] = "event=";
        const struct pmu_files *files;

        int r = resolver_read_pmu(resolver, &files, pmu, err);
        for (size_t i = 0; r == 0 && i < files->aliases.n_names; i++) {
                CLEANUP(free) char *text = NULL;
                uint64_t found;

                r = resolver_read_alias(resolver, &text, pmu, files->aliases.names[i], err);
                if (r == 0 && strncmp(text, prefix, strlen(prefix)) == 0 &&
                    number_parse(text + strlen(prefix), &found) == 0 && found == number)
                        return 1;
        }
        return r < 0 ? r : files->aliases.n_names == 0;
}

static int config_find(const char *word)
{
        for (size_t i = 0; i < ARRAY_SIZE(config_names); i++)
                if (strcasecmp(word, config_names[i]) == 0)
                        return (int)i;
        return -1;
}

/* Reads "config:0-7,32-35", whose bits are written as a list of CPUs is. */
static bool format_field_parse(struct format_field *ret, char *text)
{
        int config = config_find(strsep(&text, ":"));
        struct cpuset bits;

        if (config < 0 || !text || cpuset_parse(&bits, text) < 0 || cpuset_next(&bits, 64) >= 0)
                return false;
        *ret = (struct format_field){ (size_t)config, bits.words[0] };
        return ret->mask != 0;
}

static int encoder_refuse_term(const struct encoder *encoder, const char *key)
{
        CLEANUP(buffer_clear) struct buffer known = { 0 };
        const struct tables *tables = encoder->resolver->tables;
        struct near_miss miss = { .word = key };

        for (size_t i = 0; i < encoder->files->aliases.n_names; i++)
                near_miss_consider(&miss, encoder->files->aliases.names[i]);
        for (size_t i = 0; i < encoder->files->formats.n_names; i++) {
                near_miss_consider(&miss, encoder->files->formats.names[i]);
                buffer_add_format(&known, "%s, ", encoder->files->formats.names[i]);
        }

        for (size_t i = 0; tables && !encoder->resolver->skips_hints && i < tables->n_events; i++)
                near_miss_consider(&miss, tables->events[i].entry.name);

        if (miss.best[0] && strcasecmp(miss.best, key) != 0)
                error_hint(encoder->err, "Did you mean '%s'?", miss.best);
        else
                error_hint(encoder->err,
                           "Its terms are %sconfig, config1, config2, name, period and freq.",
                           known.data ?: "");
        if (strpbrk(key, "._") && encoder->pmu->kind != PMU_SOFTWARE)
                resolver_hint_at_tables(encoder->resolver, encoder->err);
        return error_set(encoder->err, ERROR_INVALID_PARAMS, "PMU '%s' has no term or event '%s'",
                         encoder->pmu->stem, key);
}

static int encoder_find_field(const struct encoder *encoder, struct format_field *ret,
                              const char *key)
{
        CLEANUP(free) char *text = NULL;
        const char *format = listing_find(&encoder->files->formats, key);

        if (!format) {
                int config = config_find(key);
                if (config < 0)
                        return encoder_refuse_term(encoder, key);
                *ret = (struct format_field){ (size_t)config, UINT64_MAX };
                return 0;
        }

        int r = kernel_read_text(encoder->kernel, &text, SYSFS_PMUS "/%s/format/%s",
                                 encoder->pmu->name, format);
        if (r < 0)
                return sysfs_failure(encoder->err, r, encoder->pmu->name);
        if (!format_field_parse(ret, text))
                return error_set(encoder->err, ERROR_UNSUPPORTED,
                                 "term '%s' of PMU '%s' lies outside config, config1 and config2",
                                 format, encoder->pmu->stem);
        return 0;
}

/* Deals the value's bits out to those of the mask, lowest first. False if some are left over. */
static bool bits_deposit(uint64_t *word, uint64_t mask, uint64_t value)
{
        *word &= ~mask;
        for (; mask; mask &= mask - 1, value >>= 1)
                if (value & 1)
                        *word |= mask & -mask;
        return value == 0;
}

static int encoder_apply(struct encoder *encoder, const struct term *term)
{
        struct format_field field;
        uint64_t value = 1;

        if (!term->value && !listing_find(&encoder->files->formats, term->key) &&
            terms_parse_raw(&encoder->configs[0], term->key) == 0)
                return 0;

        int r = encoder_find_field(encoder, &field, term->key);
        if (r < 0)
                return r;

        r = term->value ? number_parse(term->value, &value) : 0;
        if (r == -EINVAL) {
                error_hint(encoder->err, "Write it in decimal, or in hexadecimal after 0x.");
                return error_set(encoder->err, ERROR_INVALID_PARAMS,
                                 "term '%s' takes a number, not '%s'", term->key, term->value);
        }
        if (r < 0 || !bits_deposit(&encoder->configs[field.config], field.mask, value)) {
                error_hint(encoder->err, "The most that it takes is %#" PRIx64 ".",
                           UINT64_MAX >> (64 - __builtin_popcountll(field.mask)));
                return error_set(encoder->err, ERROR_INVALID_PARAMS, "%s is too big for term '%s'",
                                 term->value ?: "1", term->key);
        }
        return 0;
}

/* Whole configs go first, so that they wipe out no field, wherever they stand. */
static int encoder_apply_all(struct encoder *encoder, const struct terms *terms)
{
        for (int fields = 0; fields <= 1; fields++)
                for (size_t i = 0; i < terms->n_items; i++) {
                        const struct term *term = &terms->items[i];
                        bool is_field = listing_find(&encoder->files->formats, term->key);

                        if (is_field != fields || term == encoder->event)
                                continue;

                        int r = encoder_apply(encoder, term);
                        if (r < 0)
                                return r;
                }
        return 0;
}

static int encoder_read_unit(const struct encoder *encoder, struct term_encoding *ret,
                             const char *alias)
{
        CLEANUP(free) char *scale = NULL;
        CLEANUP(free) char *unit = NULL;
        const char *pmu = encoder->pmu->name;

        int r = kernel_read_text(encoder->kernel, &scale, SYSFS_PMUS "/%s/events/%s.scale", pmu,
                                 alias);
        if (r == 0 || r == -ENOENT)
                r = kernel_read_text(encoder->kernel, &unit, SYSFS_PMUS "/%s/events/%s.unit", pmu,
                                     alias);
        if (r < 0 && r != -ENOENT)
                return sysfs_failure(encoder->err, r, pmu);

        snprintf(ret->unit, sizeof(ret->unit), "%s", unit ?: "");
        ret->scale = scale ? strtod(scale, NULL) : 1;
        if (!isfinite(ret->scale) || ret->scale <= 0)
                return error_set(encoder->err, ERROR_UNSUPPORTED,
                                 "the kernel gives '%s' the scale '%s', which is no factor", alias,
                                 scale ?: "");
        return 0;
}

/* An alias leaves a parameter to its user by writing "core=?". */
static int encoder_apply_alias(struct encoder *encoder, const char *alias,
                               const struct terms *given)
{
        CLEANUP(free) char *text = NULL;
        struct terms terms;
        size_t n_kept = 0;

        int r = resolver_read_alias(encoder->resolver, &text, encoder->pmu, alias, encoder->err);
        if (r == 0)
                r = terms_split(&terms, text, encoder->err);
        if (r < 0)
                return r;

        for (size_t i = 0; i < terms.n_items; i++) {
                struct term term = terms.items[i];

                if (!string_equal(term.value, "?")) {
                        terms.items[n_kept++] = term;
                } else if (!terms_find(given, term.key)) {
                        error_hint(encoder->err, "Write it as %s/%s,%s=N/.", encoder->pmu->stem,
                                   alias, term.key);
                        return error_set(encoder->err, ERROR_INVALID_PARAMS,
                                         "event '%s' needs a value for '%s'", alias, term.key);
                }
        }
        terms.n_items = n_kept;
        return encoder_apply_all(encoder, &terms);
}

static int encoder_apply_table_event(struct encoder *encoder, struct term_encoding *ret,
                                     const struct table_event *event)
{
        const struct table_entry *entry = &event->entry;
        struct error *err = encoder->err;
        struct terms terms;

        if (entry->fault)
                return error_set(err, ERROR_INVALID_PARAMS, "%s", entry->fault);

        CLEANUP(free) char *text = strdup(event->terms);
        if (!text)
                return error_no_memory(err);

        int r = terms_split(&terms, text, err);
        if (r == 0)
                r = encoder_apply_all(encoder, &terms);
        if (r < 0) {
                error_hint(err, "The tables may be wrong, or too new for the running kernel.");
                return error_set(err, err->kind, "%s: %s: %s", entry->file, entry->name,
                                 err->message);
        }

        snprintf(ret->unit, sizeof(ret->unit), "%s", entry->unit ?: "");
        ret->scale = entry->scale;
        return 0;
}

/* Applies the event that the word names: 1, or 0 if it names none. */
static int encoder_apply_event(struct encoder *encoder, struct term_encoding *ret, const char *word,
                               const struct terms *given)
{
        const char *alias = listing_find(&encoder->files->aliases, word);
        struct resolver *resolver = encoder->resolver;
        uint64_t raw;

        if (alias)
                return encoder_apply_alias(encoder, alias, given)
                               ?: encoder_read_unit(encoder, ret, alias) ?: 1;
        if (config_find(word) >= 0 || terms_parse_raw(&raw, word) == 0)
                return 0;

        int r = resolver_load_tables(resolver, encoder->err);
        if (r < 0)
                return r;

        const struct table_event *event = tables_find_event(resolver->tables, word);
        while (event && !resolver_entry_is_for(resolver, &event->entry, encoder->pmu))
                event = tables_next_event(resolver->tables, event);
        return event ? encoder_apply_table_event(encoder, ret, event) ?: 1 : 0;
}

static int encoder_run(struct encoder *encoder, struct term_encoding *ret,
                       const struct terms *terms)
{
        for (const struct term *term = terms->items; term < terms->items + terms->n_items; term++) {
                if (term->value || listing_find(&encoder->files->formats, term->key))
                        continue;

                int r = encoder_apply_event(encoder, ret, term->key, terms);
                if (r < 0)
                        return r;
                if (r > 0 && encoder->event) {
                        error_hint(encoder->err, "Give each its own pair of slashes.");
                        return error_set(encoder->err, ERROR_INVALID_PARAMS,
                                         "'%s' and '%s' are two events", encoder->event->key,
                                         term->key);
                }
                if (r > 0)
                        encoder->event = term;
        }
        return encoder_apply_all(encoder, terms);
}

int terms_encode(struct term_encoding *ret, struct resolver *resolver, const struct pmu *pmu,
                 const struct terms *terms, struct error *err)
{
        struct encoder encoder = { resolver, resolver->machine->kernel, pmu, .err = err };

        *ret = (struct term_encoding){ .attr.type = pmu->type, .scale = 1 };
        int r = resolver_read_pmu(resolver, &encoder.files, pmu, err);
        if (r == 0)
                r = encoder_run(&encoder, ret, terms);

        ret->attr.config = encoder.configs[0];
        ret->attr.config1 = encoder.configs[1];
        ret->attr.config2 = encoder.configs[2];
        return r;
}
