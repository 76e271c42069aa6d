#include "tests/unit/machine/rig.h"

static const struct place on_cpu = { .cpu = 0, .tid = -1, .cgroup_fd = -1 };
static const struct place on_task = { .cpu = -1, .tid = 7, .cgroup_fd = -1 };

static void test_each_errno_has_its_kind_and_advice(void **state)
{
        static const struct {
                const char *event;
                const struct place *place;
                int number;
                enum error_kind kind;
                const char *message;
                const char *hint;
        } cases[] = {
                { "cycles", &on_cpu, EACCES, ERROR_DENIED, "paranoid is 2", "CAP_SYS_ADMIN" },
                { "cycles", &on_task, EACCES, ERROR_DENIED, "paranoid is 2", ":u" },
                { "cycles", &on_cpu, EPERM, ERROR_DENIED, "not permitted", "seccomp" },
                { "cycles", &on_cpu, ENOSYS, ERROR_UNSUPPORTED, "kernel", "CONFIG_PERF_EVENTS" },
                { "cycles", &on_cpu, ENOENT, ERROR_UNSUPPORTED, "does not have", "pmuctl list" },
                { "cycles", &on_task, ESRCH, ERROR_NOT_FOUND, "exited", "running" },
                { "cycles", &on_cpu, EMFILE, ERROR_LIMIT, "descriptors", "LimitNOFILE" },
                { "cycles", &on_cpu, EPIPE, ERROR_INTERNAL, "helper", "Restart" },
                { "cycles", &on_cpu, EBUSY, ERROR_BUSY, "another program", "pmuctl status" },
                { "cycles", &on_cpu, EIO, ERROR_INTERNAL, "Input/output", "log" },
                { "cycles:pp", &on_cpu, EOPNOTSUPP, ERROR_UNSUPPORTED, "precisely", "fewer p" },
                { "mem:0x1000", &on_task, ENOSPC, ERROR_LIMIT, "no free slot", "breakpoints" },
                { "mem:0x1000:r", &on_task, EINVAL, ERROR_UNSUPPORTED, "watch", "r alone" },
                { "energy-pkg", &on_task, EINVAL, ERROR_UNSUPPORTED, "whole machine", "-a" },
                { "energy-pkg:u", &on_cpu, EINVAL, ERROR_UNSUPPORTED, "apart", "modifiers" },
        };
        RIG(rig, fake_uncore);

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                const struct pmu_event *event = rig_parse(&rig, cases[i].event);

                assert_true(event_explain_failure(rig.machine, event, event->encodings,
                                                  *cases[i].place, -cases[i].number, &rig.err) < 0);
                assert_int_equal(rig.err.kind, cases[i].kind);
                assert_contains(rig.err.message, cases[i].message);
                assert_contains(rig.err.hint, cases[i].hint);
        }
}

static void test_an_offline_cpu_is_not_blamed_on_the_event(void **state)
{
        RIG(rig, fake_intel);
        const struct pmu_event *event = rig_parse(&rig, "cycles");

        fake_kernel_set_online(rig.fake, 0, false);
        event_explain_failure(rig.machine, event, event->encodings, on_cpu, -ENODEV, &rig.err);
        assert_int_equal(rig.err.kind, ERROR_NOT_FOUND);
        assert_contains(rig.err.message, "CPU 0 is offline");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_each_errno_has_its_kind_and_advice),
                cmocka_unit_test(test_an_offline_cpu_is_not_blamed_on_the_event),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
