#include "client/pmuctl/doctor/doctor.h"

#include "client/pmuctl/text/terminal.h"

enum {
        TEXT_COLUMN = 19,
};

static const char *const severity_names[] = { "ok", "warning", "failed" };

void finding_add(struct findings *report, const char *check, enum severity severity,
                 const char *remedy, const char *format, ...)
{
        struct finding *finding = object_new();
        CLEANUP(free) char *text = string_format_rest(format);

        field_set_text(finding, check, check);
        field_set_text(finding, status, severity_names[severity]);
        field_set_text(finding, finding, text);
        field_set(finding, remedy, NULL);
        field_set_text(finding, remedy, remedy && remedy[0] ? remedy : NULL);
        field_append(report, checks, finding);
}

size_t findings_count_failed(const struct findings *report)
{
        size_t n = 0;

        FIELD_FOREACH(finding, report, checks)
                n += field_is(finding, status, severity_names[SEVERITY_FAILED]);
        return n;
}

/* The line so far reaches TEXT_COLUMN. Only for a terminal are lines broken. */
static void print_wrapped(FILE *out, const char *text)
{
        CLEANUP(free) char *printable = string_printable(text);
        size_t max_width = terminal_width(out) ?: SIZE_MAX, column = TEXT_COLUMN;

        for (char *rest = printable; rest;) {
                const char *word = strsep(&rest, " ");

                if (column > TEXT_COLUMN && column + 1 + display_width(word) > max_width) {
                        fprintf(out, "\n%*s", TEXT_COLUMN, "");
                        column = TEXT_COLUMN;
                }
                fprintf(out, "%s%s", column > TEXT_COLUMN ? " " : "", word);
                column += (column > TEXT_COLUMN) + display_width(word);
        }
        fputc('\n', out);
}

void findings_print(FILE *out, const struct findings *report)
{
        FIELD_FOREACH(finding, report, checks) {
                int width = fprintf(out, "%-8s %s", field_text(finding, status),
                                    field_text(finding, check));

                fprintf(out, "%*s", TEXT_COLUMN - width, "");
                print_wrapped(out, field_text(finding, finding));
                if (!field(finding, remedy))
                        continue;
                fprintf(out, "%*s", TEXT_COLUMN, "-> ");
                print_wrapped(out, field_text(finding, remedy));
        }
}
