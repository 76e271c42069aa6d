#include "client/pmuctl/base/options.h"

#include <getopt.h>

#include "client/pmuctl/base/memory.h"
#include "client/pmuctl/base/times.h"
#include "proto/text.h"

enum {
        /* What getopt gives for an option without a letter, plus its index. */
        FIRST_LONG_CODE = 256,
        HELP_COLUMN = 24,
};

int option_flag(void *member, const char *value, struct error *err)
{
        *(bool *)member = true;
        return 0;
}

int option_clear(void *member, const char *value, struct error *err)
{
        *(bool *)member = false;
        return 0;
}

int option_text(void *member, const char *value, struct error *err)
{
        if (!value[0])
                return error_set(err, ERROR_USAGE, "the value is empty");

        *(const char **)member = value;
        return 0;
}

int option_list(void *member, const char *value, struct error *err)
{
        struct text_list *list = member;

        if (list->n_items == ARRAY_SIZE(list->items))
                return error_set(err, ERROR_USAGE, "given over %zu times", list->n_items);
        return option_text(&list->items[list->n_items++], value, err);
}

int option_label(void *member, const char *value, struct error *err)
{
        if (value[0] == '=' || !strchr(value, '='))
                return error_set(err, ERROR_USAGE, "'%s' is not KEY=VALUE", value);
        return option_list(member, value, err);
}

int option_number(void *member, const char *value, struct error *err)
{
        int r = number_parse(value, member);

        if (r < 0)
                return error_set(err, ERROR_USAGE, "'%s' is %s", value,
                                 r == -ERANGE ? "too large" : "not a whole number");
        return 0;
}

static int check_positive(const uint64_t *number, struct error *err)
{
        return *number > 0 ? 0 : error_set(err, ERROR_USAGE, "it must be above 0");
}

int option_positive(void *member, const char *value, struct error *err)
{
        int r = option_number(member, value, err);

        return r < 0 ? r : check_positive(member, err);
}

int option_duration(void *member, const char *value, struct error *err)
{
        int r = duration_parse(value, member);

        if (r == -ERANGE)
                return error_set(err, ERROR_USAGE, "'%s' is too long", value);
        if (r < 0) {
                error_hint(err, "Give it a unit, as in 250ms, 10s, 1.5m, 2h or 7d.");
                return error_set(err, ERROR_USAGE, "'%s' is not a duration", value);
        }
        return check_positive(member, err);
}

int option_interval(void *member, const char *value, struct error *err)
{
        bool bare = value[0] && value[strspn(value, "0123456789")] == '\0';
        CLEANUP(free) char *duration = string_format("%s%s", value, bare ? "ms" : "");

        return option_duration(member, duration, err);
}

int option_past(void *member, const char *value, struct error *err)
{
        if (moment_parse_past(value, wall_clock_us(), member) < 0) {
                error_hint(err, "Write it like 2h (that long ago), 03:00, yesterday, 2026-01-31 or "
                                "'2026-01-31 12:00'.");
                return error_set(err, ERROR_USAGE, "'%s' is not a time", value);
        }
        return 0;
}

int option_choose(void *member, const char *value, const char *const *choices, struct error *err)
{
        struct buffer all = { 0 };

        for (size_t i = 0; choices[i]; i++)
                if (string_equal(choices[i], value))
                        return option_text(member, value, err);

        for (size_t i = 0; choices[i]; i++)
                buffer_add_format(&all, "%s%s", i == 0 ? "" : (choices[i + 1] ? ", " : " or "),
                                  choices[i]);

        CLEANUP(free) char *text = string_from_buffer(&all);
        return error_set(err, ERROR_USAGE, "'%s' is not %s", value, text);
}

struct entry {
        const struct option_spec *spec;
        void *member;
        int code;
};

/* The sets in the form that getopt takes. */
struct parser {
        struct entry *entries;
        size_t n_entries;
        struct option *longs;
        char *letters;
};

static void parser_clear_cleanup(struct parser *parser)
{
        free(parser->entries);
        free(parser->longs);
        free(parser->letters);
}

static bool is_optional(const struct option_spec *spec)
{
        return spec->value && spec->value[0] == '[';
}

static void parser_init(struct parser *parser, const struct option_set *sets, size_t n_sets,
                        bool in_order)
{
        struct buffer letters = { 0 };

        for (size_t i = 0; i < n_sets; i++) {
                for (const struct option_spec *spec = sets[i].specs; spec->name; spec++) {
                        int code = spec->letter ?: FIRST_LONG_CODE + (int)parser->n_entries;
                        struct entry *entry =
                                allocated(ARRAY_APPEND(parser->entries, parser->n_entries));

                        *entry =
                                (struct entry){ spec, (char *)sets[i].values + spec->offset, code };
                }
        }

        parser->longs = allocated(calloc(parser->n_entries + 1, sizeof(*parser->longs)));
        buffer_add_text(&letters, in_order ? "+:" : ":");
        for (size_t i = 0; i < parser->n_entries; i++) {
                const struct option_spec *spec = parser->entries[i].spec;

                parser->longs[i] = (struct option){
                        .name = spec->name,
                        .has_arg = !spec->value        ? no_argument
                                   : is_optional(spec) ? optional_argument
                                                       : required_argument,
                        .val = parser->entries[i].code,
                };
                if (spec->letter)
                        buffer_add_format(&letters, "%c%s", spec->letter, spec->value ? ":" : "");
        }
        parser->letters = string_from_buffer(&letters);
}

static const struct entry *parser_find(const struct parser *parser, int code)
{
        for (size_t i = 0; i < parser->n_entries; i++)
                if (parser->entries[i].code == code)
                        return &parser->entries[i];
        return NULL;
}

/* Words what getopt has just refused. */
static int parser_refuse(const struct parser *parser, const char *word, struct error *err)
{
        const struct entry *entry = parser_find(parser, optopt);

        if (entry && entry->spec->value)
                return error_set(err, ERROR_USAGE, "%s needs a value: %s", word,
                                 entry->spec->value);
        if (entry)
                return error_set(err, ERROR_USAGE, "--%s takes no value", entry->spec->name);
        if (optopt)
                return error_set(err, ERROR_USAGE, "unknown option '-%c'", optopt);

        CLEANUP(free) char *name = allocated(strndup(word + 2, strcspn(word + 2, "=")));
        struct near_miss miss = { .word = name };

        for (size_t i = 0; i < parser->n_entries; i++)
                near_miss_consider(&miss, parser->entries[i].spec->name);
        if (miss.best[0])
                error_hint(err, "Did you mean '--%s'?", miss.best);
        return error_set(err, ERROR_USAGE, "unknown option '--%s'", name);
}

int options_parse(const struct option_set *sets, size_t n_sets, char **argv, bool in_order,
                  char ***ret_arguments, struct error *err)
{
        CLEANUP(parser_clear) struct parser parser = { 0 };
        int argc = 0, code;

        while (argv[argc])
                argc++;
        parser_init(&parser, sets, n_sets, in_order);

        optind = 0;
        while ((code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) >= 0) {
                const struct entry *entry = parser_find(&parser, code);

                if (!entry)
                        return parser_refuse(&parser, argv[optind - 1], err);

                const struct option_spec *spec = entry->spec;
                const char *value = optarg ?: spec->implied;
                if ((spec->choices && option_choose(&value, value, spec->choices, err) < 0) ||
                    (spec->set && spec->set(entry->member, value, err) < 0))
                        return error_set(err, ERROR_USAGE, "--%s: %s", spec->name, err->message);
        }

        *ret_arguments = argv + optind;
        return 0;
}

void options_print(const struct option_spec *specs, FILE *out)
{
        for (const struct option_spec *spec = specs; spec->name; spec++) {
                int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter)
                                         : fprintf(out, "      ");

                width += fprintf(out, "--%s%s%s", spec->name, is_optional(spec) ? "" : " ",
                                 spec->value ? spec->value : "");
                fprintf(out, "%*s  %s\n", MAX(HELP_COLUMN - width, 0), "", spec->help);
        }
}
