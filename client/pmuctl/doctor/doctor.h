/* The checks of `pmuctl doctor`. */
#pragma once

#include "client/pmuctl/base/cli.h"
#include "client/pmuctl/base/field.h"
#include "proto/error.h"

/* findings.c: what the doctor has found. */

struct finding {
        struct {
                struct json_text *check, *status, *finding, *remedy;
        } keys;
};

/* A count of work whose size is known. */
struct known_answer {
        struct {
                struct json_text *event, *quality;
                struct json_integer *expected, *count;
        } keys;
};

struct findings {
        struct {
                JSON_ARRAY(struct finding) checks;
                JSON_ARRAY(struct known_answer) known_answers;
                struct json_text *pmu;
                struct json_flag *ok;
        } keys;
};

enum severity {
        SEVERITY_OK,
        /* pmud works, but something is missing or may soon be. */
        SEVERITY_WARNING,
        SEVERITY_FAILED,
};

/* remedy is whole sentences, or NULL or empty. */
void finding_add(struct findings *report, const char *check, enum severity severity,
                 const char *remedy, const char *format, ...) PRINTF_LIKE(5, 6);

size_t findings_count_failed(const struct findings *report);
void findings_print(FILE *out, const struct findings *report);

/* trial.c: work of known counts, done by a child process and measured through pmud. */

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

/* counting.c */

/*
 * Holds the counts of known work against what they must be. Adds the findings `software` and `pmu`,
 * and sets `pmu` to working, absent, busy, lying or unknown. The two answers are the daemon's.
 */
void counting_check(struct cli *cli, const struct rpc_properties *properties,
                    const struct rpc_status *status, struct findings *report);

/* surroundings.c: the checks that count nothing. */

/* Rights, limits and the store, from the answers of pmu.properties and pmu.status. */
void surroundings_check(const struct rpc_properties *properties, const struct rpc_status *status,
                        struct findings *report);

/* What can be told when the daemon could not be asked, for that reason. */
void surroundings_check_alone(const struct error *reason, struct findings *report);

/*
 * report.c: a description of the machine's PMUs for a bug report, from which the tests can simulate
 * it. Only what is listed in report.c gets in, so that nothing tells whose machine it is.
 */

int report_save(const char *path, const struct rpc_properties *properties,
                const struct findings *findings, struct error *err);
