/* Work whose counts are known beforehand, done by a child process and measured through pmud. */
#pragma once

#include "client/pmuctl/base/cli.h"

#define DOCTOR_PATIENCE_NS (5 * NS_PER_S)

enum {
        TRIAL_PAGE_FAULTS = 2000,
        TRIAL_INSTRUCTIONS = 20000000,
};

/* Whether a loop of known length is written for this architecture. */
#if defined(__x86_64__) || defined(__aarch64__)
#define TRIAL_HAS_LOOP true
#else
#define TRIAL_HAS_LOOP false
#endif

enum trial_work {
        TRIAL_TOUCH_PAGES,
        TRIAL_LOOP,
};

/* Gives the result, and deletes the session. */
int trial_run(struct cli *cli, enum trial_work work, const char *events, struct rpc_result **ret,
              struct error *err);
