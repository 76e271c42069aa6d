/* A fake machine, loaded, and a list to parse events into. */
#pragma once

#include "daemon/events/event.h"
#include "tests/unit/machine/fake_kernel.h"
#include "tests/unit/unit.h"

struct rig {
        struct fake_kernel *fake;
        struct machine *machine;
        struct event_list list;
        struct error err;
};

static inline struct rig rig_on(const struct fake_machine *description)
{
        struct fake_kernel *fake = fake_kernel_new(description);

        return (struct rig){ .fake = fake, .machine = fake_kernel_load(fake) };
}

static inline void rig_cleanup(struct rig *rig)
{
        event_list_clear(&rig->list);
        machine_free(rig->machine);
        fake_kernel_free(rig->fake);
}

#define RIG(name, description) CLEANUP(rig) struct rig name = rig_on(&(description))

static inline int rig_try(struct rig *rig, const char *text)
{
        event_list_clear(&rig->list);
        rig->err = (struct error){ 0 };
        return event_list_parse(&rig->list, rig->machine, text, &rig->err);
}

/* These last until the next parse. */
static inline const struct pmu_event *rig_parse(struct rig *rig, const char *text)
{
        if (rig_try(rig, text) < 0)
                fail_msg("%s: %s", text, rig->err.message);
        return rig->list.events;
}

static inline const struct perf_event_attr *rig_attr(struct rig *rig, const char *text)
{
        const struct pmu_event *event = rig_parse(rig, text);

        assert_int_equal(event->n_encodings, 1);
        return &event->encodings[0].attr;
}

/* Gives the hint. */
static inline const char *rig_refuse(struct rig *rig, const char *text, const char *message)
{
        if (rig_try(rig, text) == 0)
                fail_msg("'%s' was accepted", text);
        assert_contains(rig->err.message, message);
        assert_int_equal(rig->err.kind, ERROR_INVALID_PARAMS);
        return rig->err.hint;
}
