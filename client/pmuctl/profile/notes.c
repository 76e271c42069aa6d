#include "client/pmuctl/profile/notes.h"

#include <stdarg.h>

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/profile/filter.h"
#include "client/pmuctl/text/format.h"
#include "proto/profile.h"

void notes_add(union noted target, const char *format, ...)
{
        char note[sizeof(struct error)];
        va_list arguments;

        va_start(arguments, format);
        vsnprintf(note, sizeof(note), format, arguments);
        va_end(arguments);
        field_append(target.notes, notes, json_new_text(note));
}

void notes_print(union noted target)
{
        FIELD_FOREACH(note, target.notes, notes)
                cli_note("%s", json_text(note));
}

void notes_add_other_runs(union noted target, const struct rpc_session_detail *run, const char *id)
{
        uint64_t session = field_number(run, session), number = field_number(run, run);
        const char *dot = strrchr(id, '.');

        if (field_number(run, run_count) < 2 ||
            (dot && string_equal(dot, figure(".%" PRIu64, number).text) &&
             !field_is(run, name, id)))
                return;
        notes_add(target,
                  "this is only run %" PRIu64 " of the session's %" PRIu64 "; the ID %" PRIu64
                  ".1 names the first",
                  number, field_number(run, run_count), session);
}

void notes_add_verdict(union noted target, const struct rpc_session_profile *page)
{
        FIELD_FOREACH(shortfall, field(page, verdict), shortfalls)
                notes_add(target, "%s; %s", field_text(shortfall, message) ?: "",
                          field_text(shortfall, remedy) ?: "");
}

void notes_add_unlined(union noted target, const struct rpc_session_profile *page)
{
        double share = 0;

        FIELD_FOREACH(object, page, lacking)
                share += field(object, unlined_share) ? field_real(object, unlined_share) : 0;
        if (share >= 0.05)
                notes_add(target,
                          "%.0f%% of the samples are in files without lines, whose inlined "
                          "functions do not show; 'pmuctl report --inline' lists the files",
                          100 * share);
}

static void notes_add_gaps(union noted target, const struct rpc_session_detail *run,
                           const struct rpc_params *params)
{
        uint64_t from_ns = field_number(params, from_ns),
                 to_ns = field_number(params, to_ns) ?: NEVER;
        uint64_t off_ns = 0;

        FIELD_FOREACH(gap, run, gaps) {
                uint64_t first_ns = MAX(field_number(gap, from_ns), from_ns);
                uint64_t last_ns = MIN(field_number(gap, to_ns), to_ns);

                if (field_is(gap, cause, "not_profiled") && last_ns > first_ns)
                        off_ns += last_ns - first_ns;
        }
        if (off_ns > 0)
                notes_add(target,
                          "the profile was off for %s of this time; 'pmuctl show' lists the gaps",
                          format_duration(off_ns).text);
}

void profile_add_notes(union noted target, const struct rpc_session_detail *run,
                       const struct rpc_params *params, const struct rpc_session_profile *page)
{
        size_t index = field_number(params, event);
        const struct rpc_event_count *event = field_item(run, events, index);
        CLEANUP(free) char *others = run_sampled_names(run, index);

        if (others[0] && !field_flag(params, wall))
                notes_add(target, "the profile is of %s; --event chooses another: %s",
                          field_text(event, name) ?: "", others);
        if (field_flag(field(run, config), profile) && !event_name_is_time(field_text(event, name)))
                notes_add(target, "these shares of %s are estimates, from a few samples a second",
                          field_text(event, name) ?: "");
        notes_add_gaps(target, run, params);
        if (field_number(page, trimmed_ns) > field_number(params, from_ns))
                notes_add(target, "retention has removed the samples of the first %s",
                          format_duration(field_number(page, trimmed_ns)).text);
        notes_add_verdict(target, page);
        FIELD_FOREACH(object, page, lacking)
                if (field_flag(object, lines_cut))
                        notes_add(target,
                                  "pmud gave up on some lines of %s; 'pmuctl symbolize' reads them "
                                  "without its limits",
                                  field_text(object, object) ?: "");
}
