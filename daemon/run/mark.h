/* Cuts a run into named phases. */
#pragma once

#include "daemon/run/run.h"

/* The caller sets done, and the mark's label and units. The rest starts zeroed. */
struct marking {
        struct mark mark;
        void (*done)(struct marking *marking, const struct error *err);
        struct run *run;
        /* The phase by cell, to put back if the mark cannot be stored. */
        struct count *phase;
};

/* Ends the phase of a run that counts. Unless this fails, no other may begin until done has run. */
int run_mark(struct run *run, struct marking *marking, struct error *err);
void marking_clear(struct marking *marking);
