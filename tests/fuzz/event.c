/* Event syntax, on a hybrid machine and on one with uncore PMUs. */
#include <assert.h>

#include "daemon/events/event.h"
#include "daemon/machine/vendor/libpfm.h"
#include "tests/unit/machine/fake_kernel.h"

static const struct fake_machine *const descriptions[] = { &fake_hybrid, &fake_uncore };
static struct fake_kernel *fakes[ARRAY_SIZE(descriptions)];
static struct machine *machines[ARRAY_SIZE(descriptions)];

static void machines_free(void)
{
        for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
                machine_free(machines[i]);
                fake_kernel_free(fakes[i]);
        }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
        for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
                fakes[i] = fake_kernel_new(descriptions[i]);
                machines[i] = fake_kernel_load(fakes[i]);
                /* Loading libpfm4 for each unknown name would take all the time. */
                libpfm_free(steal(machines[i]->libpfm));
        }
        return atexit(machines_free);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(event_list_clear) struct event_list list = { 0 };
        CLEANUP(free) char *text = strndup((const char *)data, size);
        struct error err = { 0 };

        assert(text);
        if (event_list_parse(&list, machines[size % ARRAY_SIZE(machines)], text, &err) < 0) {
                assert(list.n_events == 0 && err.message[0]);
                assert(err.kind == ERROR_INVALID_PARAMS || err.kind == ERROR_LIMIT);
                return 0;
        }

        assert(list.n_events > 0);
        for (const struct pmu_event *event = list.events; event < list.events + list.n_events;
             event++) {
                assert(event->name[0] && event->scale > 0 && event->group <= list.n_groups);
                assert((event->n_encodings == 0) == (event->unsupported != NULL));
                for (size_t i = 0; i < event->n_encodings; i++)
                        assert(event->encodings[i].pmu->kind != PMU_UNCORE || event->restricted);
        }
        return 0;
}
