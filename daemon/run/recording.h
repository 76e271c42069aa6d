/* A run's sampling: samples go to the store, and what became of them to the result. */
#pragma once

#include "daemon/base/timer.h"
#include "daemon/count/counters.h"
#include "daemon/priv/process.h"
#include "daemon/sampling/symbols/kallsyms.h"
#include "daemon/store/store.h"

/* The kernel's symbols are kept while any run records, and for a while after. */
struct kallsyms_cache {
        struct kallsyms kallsyms;
        size_t n_users;
        struct timers *timers;
        struct timer timer;
};

struct recording_setup {
        struct event_base *loop;
        struct priv *priv;
        struct kernel *kernel;
        struct store *store;
        struct kallsyms_cache *kallsyms;
        const struct plan *plan;
        bool hides_kernel;
        /* See recorder.h. */
        bool is_frugal;
        /* How long its samples stay. 0: as long as the counts. */
        uint64_t keep_ns;
        /* Above the numbers of all batches and segments that the run has stored before. */
        uint64_t first_number;
        /* After each batch, with the bytes so far. status is negative if the store refused it. */
        void (*on_stored)(void *context, uint64_t n_bytes, int status);
        void (*on_finished)(void *context);
        void *context;
};

struct recording;

/* NULL without memory. The other calls do nothing with NULL: a run that records no samples. */
struct recording *recording_new(const struct recording_setup *setup);
/* Before it has started, or once on_finished has run. */
void recording_free(struct recording *recording);

/* Before any of the counters is opened. Blocks. */
int recording_prepare(struct recording *recording, struct counters *counters,
                      const struct process *process, struct error *err);
/* Takes in the processes that have joined that list since. Blocks. */
int recording_follow_rest(struct recording *recording, struct error *err);
/* Borrows both until it has finished. */
void recording_start(struct recording *recording, struct counters *counters, struct result *result,
                     uint64_t start_ns);
/* Stores the last samples and names. False if it never started: on_finished will then not run. */
bool recording_finish(struct recording *recording);
/* Puts the numbers of samples in the result. */
void recording_report(const struct recording *recording);
