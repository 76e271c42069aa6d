/* A rule that starts a recording when a session's counts meet a condition. */
#pragma once

#include "daemon/model/field.h"

enum {
        /* Of the configuration file, and of each uid. */
        MAX_TRIGGERS = 64,
        MAX_TRIGGER_NAME_BYTES = 64,
        MAX_FIRINGS_PER_DAY = 1000,
};

/* The owner of a trigger of the configuration file. */
#define FILE_UID ((uid_t)-1)

struct trigger_config {
        char *name;
        char *when;
        /* In a row. */
        uint32_t n_intervals;
        /* The event to sample. NULL: the default. */
        char *record;
        uint64_t frequency_hz;
        uint64_t duration_ms;
        uint64_t cooldown_ms;
        uint32_t max_per_day;

        /* In the configuration file: the name of its [session], and the line of its heading. */
        char *session;
        unsigned line;
};

extern const struct field trigger_fields[];

void trigger_config_clear(struct trigger_config *config);
DEFINE_CLEAR(struct trigger_config, trigger_config_clear)
bool trigger_config_equal(const struct trigger_config *a, const struct trigger_config *b);

struct firing {
        char trigger[MAX_TRIGGER_NAME_BYTES + 1];
        uid_t uid;
        /* The run that it watched, and the end of the interval on which it fired. */
        uint64_t session;
        uint32_t run;
        uint64_t time_ns;
        int64_t at_us;
        /* The session that it started, or 0. */
        uint64_t recording;
};
