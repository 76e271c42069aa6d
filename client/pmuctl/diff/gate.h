/* Limits on a change. A gate passes only if it was judged on whole, known numbers. */
#pragma once

#include "client/pmuctl/base/options.h"
#include "client/pmuctl/diff/quantities.h"

enum gate_direction {
        GATE_BELOW = -1,
        GATE_ABOVE = 1,
};

/* For a struct text_list of NAME=PERCENT%. */
option_setter option_gate;

/* Lists each under `gates`, with its `outcome`: passed, failed or undecided. */
void gates_judge(struct comparison *comparison, const struct text_list *gates,
                 enum gate_direction direction);

/* Fails unless all have passed. */
int gates_check(const struct comparison *comparison, struct error *err);
