/* The text of `perf script`. Its readers go by the layout, so every space is perf's. */
#pragma once

#include "client/pmuctl/export/formats.h"

/* In the order of script_field_names. */
enum {
        SCRIPT_COMM = 1 << 0,
        SCRIPT_PID = 1 << 1,
        SCRIPT_TID = 1 << 2,
        SCRIPT_CPU = 1 << 3,
        SCRIPT_TIME = 1 << 4,
        SCRIPT_PERIOD = 1 << 5,
        SCRIPT_EVENT = 1 << 6,
        SCRIPT_IP = 1 << 7,
        SCRIPT_SYM = 1 << 8,
        SCRIPT_SYMOFF = 1 << 9,
        SCRIPT_DSO = 1 << 10,
        SCRIPT_BRSTACK = 1 << 11,
        /* A tracepoint's data. pmud has none, and perf prints nothing for other events. */
        SCRIPT_TRACE = 1 << 12,
        N_SCRIPT_FIELDS = 13
};

extern const char *const script_field_names[N_SCRIPT_FIELDS];

struct script_layout {
        unsigned fields;
        bool in_nanoseconds;
        bool hides_stacks;
        /* 0: all. */
        uint64_t max_frames;
};

unsigned script_default_fields(const struct source *source);
int script_write(struct export *export, const struct script_layout *layout, struct error *err);
