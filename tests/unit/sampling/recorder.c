/* The recorder and its namer: simulated tasks that run this very program, and the real child. */
#include <event2/event.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>

#include "daemon/sampling/capture/recorder.h"
#include "daemon/sampling/format/chunk.h"
#include "tests/unit/sampling/sampled.h"

#define BASE UINT64_C(0x10000000)

static struct priv *priv;
static char program[PATH_MAX];
static atomic_int n_failing_mallocs;

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
ssize_t __real_readlink(const char *path, char *text, size_t size);
ssize_t __wrap_readlink(const char *path, char *text, size_t size);

/* Fails for what carries an output to the loop. */
void *__wrap_malloc(size_t size)
{
        bool is_delivery =
                size > sizeof(struct capture_output) && size < sizeof(struct capture_output) + 256;

        return is_delivery && n_failing_mallocs > 0 && n_failing_mallocs-- ? NULL
                                                                           : __real_malloc(size);
}

/* The child is looked for beside the daemon. */
ssize_t __wrap_readlink(const char *path, char *text, size_t size)
{
        return string_equal(path, "/proc/self/exe") ? snprintf(text, size, "%s", DAEMON_PATH)
                                                    : __real_readlink(path, text, size);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

static int find_file_offset(struct dl_phdr_info *info, size_t size, void *context)
{
        uint64_t *address = context, virtual = *address - info->dlpi_addr;

        for (const ElfW(Phdr) *header = info->dlpi_phdr;
             header < info->dlpi_phdr + info->dlpi_phnum; header++)
                if (header->p_type == PT_LOAD && virtual - header->p_vaddr < header->p_memsz)
                        *address = virtual - header->p_vaddr + header->p_offset;
        return 1;
}

/* Of a function of this program. */
static uint64_t file_offset(void (*function)(void **))
{
        uint64_t address = (uintptr_t)function;

        dl_iterate_phdr(find_file_offset, &address);
        return address;
}

static void hot_function(void **state)
{
        *state = NULL;
}

/* What has come out, by segment. */
struct stored {
        struct sample_batch **batches;
        size_t n_batches;
        struct sample_totals totals;
        struct event_base *loop;
};

static void on_output(void *context, struct capture_output *output)
{
        struct stored *stored = context;

        stored->totals.samples += output->events[0].samples;
        stored->totals.lost += output->events[0].lost;
        if (output->batch)
                *(void **)array_append(&stored->batches, &stored->n_batches, sizeof(void *)) =
                        steal(output->batch);
}

static void on_finished(void *stored)
{
        event_base_loopbreak(((struct stored *)stored)->loop);
}

static struct cursor cursor_of(const struct buffer *buffer)
{
        return (struct cursor){ .data = (const uint8_t *)buffer->data, .size = buffer->size };
}

/* Reads one segment with nothing of the others, and gives its samples in hot_function. */
static uint64_t count_hot(const struct stored *stored, uint64_t segment)
{
        CLEANUP(names_free) struct names *names = names_new();
        CLEANUP(free) struct chunk *chunk = chunk_new();
        struct dictionary dictionary;
        uint64_t n_hot = 0;

        dictionary_init(&dictionary);
        for (size_t i = 0; i < stored->n_batches; i++)
                if (stored->batches[i]->segment == segment && stored->batches[i]->names.size > 0)
                        assert_int_equal(names_unpack(names, cursor_of(&stored->batches[i]->names)),
                                         0);
        names_finish(names);

        for (size_t i = 0; i < stored->n_batches; i++) {
                const struct sample_batch *batch = stored->batches[i];
                if (batch->segment != segment || batch->samples.size == 0)
                        continue;

                assert_int_equal(dictionary_unpack(&dictionary, cursor_of(&batch->dictionary)), 0);
                assert_int_equal(chunk_unpack(chunk, &dictionary, cursor_of(&batch->samples)), 0);
                for (const struct sample *sample = chunk->samples;
                     sample < chunk->samples + chunk->n_samples; sample++) {
                        const struct sampler *sampler =
                                TABLE_AT(&dictionary.samplers, struct sampler, sample->sampler);
                        struct frame frame = segment_describe(
                                &(struct segment_view){ &dictionary, names }, sample->node, 0);

                        assert_int_equal(TABLE_AT(&dictionary.attrs, struct perf_event_attr,
                                                  sampler->attr - 1)
                                                 ->sample_freq,
                                         1000);
                        assert_int_equal(
                                dictionary_mapping(&dictionary,
                                                   dictionary_node(&dictionary, sample->node))
                                        ->start,
                                BASE);
                        assert_int_equal(sample->stack_end, STACK_END_TOO_DEEP);
                        n_hot += string_equal(frame.symbol, "hot_function");
                }
        }
        dictionary_clear(&dictionary);
        return n_hot;
}

/* Each stack is new, and deeper than the kernel follows. */
static void sample_distinct_stacks(struct bench *bench, size_t n_samples)
{
        struct fake_task task = { 0, getpid(), getpid() };
        uint64_t stack[PERF_MAX_STACK_DEPTH + 1] = { BASE + file_offset(hot_function) };

        fake_task_exec(bench->rig.fake, task, "program");
        fake_task_map(bench->rig.fake, task, BASE, 1 << 28, program);
        for (size_t i = 0; i < n_samples; i++) {
                for (size_t k = 1; k < ARRAY_SIZE(stack); k++)
                        stack[k] = BASE + (1 << 27) + i;
                task.cpu = (int)(i % 8);
                fake_task_sample(bench->rig.fake, task, stack, ARRAY_SIZE(stack));
        }
}

static void each_segment_has_its_own_names_and_no_lack_of_memory_loses_one(void **state)
{
        BENCH(bench, fake_hybrid);
        struct stored stored = { .loop = event_base_new() };
        struct kallsyms kallsyms = KALLSYMS_INIT;

        bench.config.buffer_kb = 512;
        struct rings *rings = bench_plan_sampling(&bench, "cycles");
        struct recorder *recorder =
                recorder_new(&(struct recorder_setup){ .loop = stored.loop,
                                                       .priv = priv,
                                                       .kernel = bench.rig.machine->kernel,
                                                       .kallsyms = &kallsyms,
                                                       .plan = bench.plan,
                                                       .on_output = on_output,
                                                       .on_finished = on_finished,
                                                       .context = &stored });

        assert_int_equal(recorder_prepare(recorder, rings, NULL, &bench.rig.err), 0);
        assert_int_equal(bench_open_sampling(&bench), 0);

        uint64_t start_ns = monotonic_ns();
        sample_distinct_stacks(&bench, 1200);
        n_failing_mallocs = 2;
        recorder_start(recorder, start_ns);
        recorder_finish(recorder, monotonic_ns());
        event_base_loop(stored.loop, EVLOOP_NO_EXIT_ON_EMPTY);
        recorder_free(recorder);
        event_base_free(stored.loop);

        assert_int_equal(n_failing_mallocs, 0);
        assert_true(stored.totals.samples == 1200 && stored.totals.lost == 0);
        uint64_t in_second = count_hot(&stored, 2);
        assert_in_range(in_second, 100, 300);
        assert_int_equal(count_hot(&stored, 1) + in_second, 1200);
        for (size_t i = 0; i < stored.n_batches; i++)
                sample_batch_free(stored.batches[i]);
        free(stored.batches);
}

static void on_names(void *n_places, uint64_t segment, struct names_log *log)
{
        *(size_t *)n_places +=
                log->columns[0].size > 0 &&
                memmem(log->columns[0].data, log->columns[0].size, "hot_function", 13);
        names_log_clear(log);
}

static void kill_children(void)
{
        char path[64];

        snprintf(path, sizeof(path), "/proc/self/task/%d/children", gettid());
        FILE *children = fopen(path, "re");
        assert_non_null(children);
        for (char word[16]; fscanf(children, "%15s", word) == 1;)
                if (strtol(word, NULL, 10) != priv_pid(priv))
                        kill((pid_t)strtol(word, NULL, 10), SIGKILL);
        fclose(children);
}

static void names_come_once_a_segment_however_often_the_child_dies(void **state)
{
        struct kallsyms kallsyms = KALLSYMS_INIT;
        struct objects objects = { 0 };
        size_t n_places = 0;
        CLEANUP(namer_free)
        struct namer *namer = namer_new(priv, &kallsyms, getpid(), on_names, &n_places);
        struct name_lookup lookup = {
                .mapped = { objects_intern(&objects, program, &(struct file_identity){ 0 }, BASE,
                                           wall_clock_us()),
                            getpid() },
                .offset = file_offset(hot_function),
        };

        for (lookup.segment = 1; lookup.segment <= 6; lookup.segment++) {
                namer_resolve(namer, &lookup, 1, false);
                namer_resolve(namer, &lookup, 1, false);
                assert_int_equal(n_places, lookup.segment);
                kill_children();
        }
        objects_clear(&objects);
}

static void objects_of_processes_that_have_gone_take_no_room(void **state)
{
        struct ring_record record = { .mapping = {
                                              .start = BASE, .size = 4096, .path = "//anon" } };
        struct spaces spaces;

        spaces_init(&spaces);
        spaces_add_process(&spaces, 1, "lasting");
        record.kind = RING_MAPPING;
        record.pid = record.tid = 1;
        uint64_t lasting = spaces_apply(&spaces, &record)->object->id;

        record.pid = record.tid = 2;
        for (size_t i = 0; i < 2 * NAMES_MAX_OBJECTS; i++) {
                spaces_add_process(&spaces, 2, "passing");
                assert_int_equal(spaces_apply(&spaces, &record)->object->kind, OBJECT_KIND_JIT);
        }
        assert_true(spaces.objects.n_bytes < 2 << 20);
        assert_int_equal(
                space_find_mapping(spaces_find_thread(&spaces, 1, 1)->space, BASE)->object->id,
                lasting);
        spaces_clear(&spaces);
}

static void a_cpus_clock_samples_only_threads_that_are_known_to_be_the_targets(void **state)
{
        struct event_request request = { .short_lived = true };
        struct cpu_clocks clocks = { .attrs.sampling = &request, .end_ns = UINT64_MAX };
        struct stream of_cpu = { .attrs = &clocks.attrs };
        struct stream of_task = { .attrs = &(struct group_attrs){ .sampling = &request } };
        struct ring_record own = { RING_SAMPLE, .pid = 5, .tid = 5 };
        struct spaces spaces;

        cpuset_add(&clocks.cpus, 0);
        spaces_init(&spaces);
        spaces_add_process(&spaces, 5, "target");
        assert_true(cpu_clocks_admit(&clocks, &spaces, &own, &of_cpu));
        assert_false(cpu_clocks_admit(&clocks, &spaces, &own, &of_task));
        assert_false(cpu_clocks_admit(&clocks, &spaces,
                                      &(struct ring_record){ RING_SAMPLE, .pid = 6, .tid = 6 },
                                      &of_cpu));

        /* It has run a privileged program, or its pid is now another's. */
        spaces_apply(&spaces, &(struct ring_record){ RING_EXIT, .pid = 5, .tid = 5 });
        assert_false(cpu_clocks_admit(&clocks, &spaces, &own, &of_cpu));

        cpu_clocks_admit(&clocks, &spaces, &(struct ring_record){ RING_LOST }, NULL);
        spaces_add_process(&spaces, 5, "scanned");
        assert_false(cpu_clocks_admit(&clocks, &spaces, &own, &of_cpu));
        assert_true(cpu_clocks_admit(&clocks, &spaces, &own, &of_task));
        spaces_clear(&spaces);
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(each_segment_has_its_own_names_and_no_lack_of_memory_loses_one),
                cmocka_unit_test(names_come_once_a_segment_however_often_the_child_dies),
                cmocka_unit_test(objects_of_processes_that_have_gone_take_no_room),
                cmocka_unit_test(
                        a_cpus_clock_samples_only_threads_that_are_known_to_be_the_targets),
        };

        if (!realpath("/proc/self/exe", program) || priv_new(&priv, &(struct error){ 0 }) < 0)
                return EXIT_FAILURE;

        int n_failed = cmocka_run_group_tests(tests, NULL, NULL);
        priv_free(priv);
        return n_failed;
}
