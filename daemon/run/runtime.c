#include "daemon/run/runtime.h"

int runtime_init(struct runtime *runtime)
{
        TAILQ_INIT(&runtime->runs);
        TAILQ_INIT(&runtime->sets);

        int r = timers_new(&runtime->timers, runtime->loop);
        runtime->kallsyms = (struct kallsyms_cache){ KALLSYMS_INIT, .timers = runtime->timers };
        if (r >= 0)
                r = worker_new(&runtime->quick_worker, runtime->loop, "pmud-open");
        return r < 0 ? r : worker_new(&runtime->slow_worker, runtime->loop, "pmud-open-slow");
}

void runtime_clear(struct runtime *runtime)
{
        worker_free(runtime->quick_worker);
        worker_free(runtime->slow_worker);
        timers_free(runtime->timers);
        kallsyms_forget(&runtime->kallsyms.kallsyms);
}
