#include "daemon/base/worker.h"

#include <ctype.h>
#include <event2/event.h>

#include "tests/unit/unit.h"

enum {
        MAX_JOBS = 16
};

struct script {
        struct worker *worker;
        struct job first;
        const char *names;
        struct step {
                struct job job;
                struct script *script;
                char name;
        } steps[MAX_JOBS];
        char order[MAX_JOBS + 1];
};

static void step_work(struct job *job)
{
        const struct step *step = CONTAINER_OF(job, struct step, job);

        *strchr(step->script->order, 0) = step->name;
}

/* From the worker's own thread, so that none begins before all are queued. */
static void submit_all(struct job *job)
{
        struct script *script = CONTAINER_OF(job, struct script, first);

        for (size_t i = 0; script->names[i]; i++) {
                struct step *step = &script->steps[i];

                *step = (struct step){ { .work = step_work }, script, script->names[i] };
                if (isdigit(step->name))
                        worker_submit(script->worker, &step->job);
                else
                        worker_submit_for(script->worker, &step->job, islower(step->name) ? 0 : 1);
        }
}

/* Small letters are one uid's jobs, capitals another's, and digits nobody's. */
static void assert_order(const char *submitted, const char *done)
{
        struct script script = { .first.work = submit_all, .names = submitted };
        struct event_base *loop = event_base_new();

        assert_int_equal(worker_new(&script.worker, loop, "test"), 0);
        worker_submit(script.worker, &script.first);
        worker_free(script.worker);
        event_base_free(loop);
        assert_string_equal(script.order, done);
}

static void uids_take_turns_and_keep_their_own_order(void **state)
{
        assert_order("abcdeAB", "aAbBcde");
        assert_order("ABCaDb", "AaBbCD");
}

static void a_job_of_no_uid_waits_for_all_before_it(void **state)
{
        assert_order("1234", "1234");
        assert_order("abcA1", "aAbc1");
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(uids_take_turns_and_keep_their_own_order),
                cmocka_unit_test(a_job_of_no_uid_waits_for_all_before_it),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
