/* Limits on a change. A gate passes only if it was judged on whole, known numbers. */
#pragma once

#include "client/pmuctl/base/options.h"
#include "client/pmuctl/diff/comparison.h"

struct gate_options {
        struct text_list above;
        struct text_list below;
};

extern const struct option_spec gate_specs[];

/* From best to worst. */
enum outcome {
        OUTCOME_NONE,
        OUTCOME_PASSED,
        OUTCOME_UNDECIDED,
        OUTCOME_FAILED,
};

extern const char *const outcome_names[];

/* Replaces `gates`. Those of `compare` are judged by intervals, and those of `diff` by means. */
void gates_judge(struct comparison *comparison, const struct gate_options *options);

/* The first that more pairs could decide, or NULL. */
const struct diff_gate *gates_find_open(const struct comparison *comparison);
/* The worst outcome. Unless that is a pass or none, err says which gate had it. */
enum outcome gates_check(const struct comparison *comparison, struct error *err);
