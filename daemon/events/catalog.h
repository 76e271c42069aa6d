/* What can be counted here. Both calls try events out, so they are not for the event loop. */
#pragma once

#include "daemon/machine/machine.h"

struct catalog_entry {
        char *name;
        /* Other spellings, separated by commas, or NULL. */
        char *aliases;
        /* "hardware", "software", "cache", "pmu", "vendor" or "tracepoint". */
        const char *kind;
        char *description;
        /* What the tables file it under, or NULL. */
        char *topic;
        char *unit;
        /* NULL if it works here, else why not. */
        char *reason;
        bool restricted;
};

struct catalog_query {
        /* A glob, or else a part of the name, in any case. NULL: all. */
        const char *match;
        /* Unless it is a glob, it may also be a part of the description or the topic. */
        bool in_descriptions;
        /* NULL: all. */
        const char *kind;
        /* Leaves out tracepoints, whose names only operators may see. */
        bool for_user;
        /* The last page's next, or 0. */
        uint64_t cursor;
        size_t limit;
};

bool catalog_name_matches(const struct catalog_query *query, const char *name);
/* For a description or a topic, which may be NULL. */
bool catalog_text_matches(const struct catalog_query *query, const char *text);

struct catalog_page {
        struct catalog_entry *entries;
        size_t n_entries;
        /* 0 on the last page. */
        uint64_t next;
};

int catalog_list(struct catalog_page *ret, const struct machine *machine,
                 const struct catalog_query *query, struct error *err);
void catalog_page_clear(struct catalog_page *page);

/* Each is found by trying it. */
struct features {
        bool software;
        bool hardware;
        bool kernel_mode;
        bool cpus;
        bool cgroups;
        bool tracepoints;
        bool breakpoints;
        bool branches;
        bool vendor_events;
        /* A program can read its own counters without a system call. */
        bool user_read;
        bool nmi_watchdog;
        int paranoid;
        uint64_t max_sample_rate_hz;
};

void features_probe(struct features *ret, const struct machine *machine);
