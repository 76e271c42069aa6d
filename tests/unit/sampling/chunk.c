#include "daemon/sampling/format/chunk.h"

#include "tests/unit/unit.h"

struct codec {
        struct dictionary written, read;
        struct chunk *chunk, *copy;
        ZSTD_CCtx *compressor;
        struct buffer entries, samples;
        uint64_t seed;
};

static int setup(void **state)
{
        struct codec *codec = *state = calloc(1, sizeof(*codec));

        dictionary_init(&codec->written);
        dictionary_init(&codec->read);
        codec->chunk = chunk_new();
        codec->copy = chunk_new();
        codec->compressor = ZSTD_createCCtx();
        return 0;
}

static int teardown(void **state)
{
        struct codec *codec = *state;

        dictionary_clear(&codec->written);
        dictionary_clear(&codec->read);
        free(codec->chunk);
        free(codec->copy);
        ZSTD_freeCCtx(codec->compressor);
        buffer_clear(&codec->entries);
        buffer_clear(&codec->samples);
        free(codec);
        return 0;
}

static struct cursor cursor_of(const struct buffer *buffer)
{
        return (struct cursor){ .data = (const uint8_t *)buffer->data, .size = buffer->size };
}

static uint64_t any_size(struct codec *codec)
{
        return random_next(&codec->seed) >> random_below(&codec->seed, 64);
}

static void add_random_sample(struct codec *codec)
{
        struct dictionary *dictionary = &codec->written;
        uint64_t *seed = &codec->seed;
        struct sampler sampler = {
                .cpu = random_below(seed, 4096),
                .event = random_below(seed, 2),
                .attr = 1 +
                        table_intern(&dictionary->attrs,
                                     &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
                                                                .config = random_below(seed, 3) })
        };
        struct task task = { (int32_t)any_size(codec), -1, "\xff;odd", "thread", any_size(codec) };
        struct stored_mapping mapping = { any_size(codec), any_size(codec), any_size(codec),
                                          any_size(codec) };
        struct node node = {
                .offset = any_size(codec),
                .caller = random_below(seed, dictionary->n_nodes + 1),
                .mapping = table_intern(&dictionary->mappings, &mapping),
                .is_return = random_below(seed, 2),
        };
        struct sample sample = {
                .time_ns = any_size(codec),
                .period = any_size(codec),
                .weight = random_below(seed, 2) * any_size(codec),
                .stack_end = random_below(seed, N_STACK_ENDS),
                .state = random_below(seed, N_THREAD_STATES),
                .spread = random_below(seed, 2) * any_size(codec),
                .sampler = table_intern(&dictionary->samplers, &sampler),
                .task = table_intern(&dictionary->tasks, &task),
                .node = dictionary_add_node(dictionary, &node),
                .n_counts = random_below(seed, 3),
                .n_branches = random_below(seed, 3),
        };
        struct chunk *chunk = codec->chunk;

        for (size_t i = 0; i < 3; i++) {
                chunk->counts[chunk->n_counts + i] = (struct sample_count){ i, any_size(codec) };
                chunk->branches[chunk->n_branches + i] =
                        (struct sample_branch){ any_size(codec), any_size(codec), i };
        }
        chunk_add(chunk, &sample);
}

static void pack(struct codec *codec)
{
        buffer_clear(&codec->entries);
        buffer_clear(&codec->samples);
        assert_int_equal(dictionary_pack(&codec->written, &codec->entries, codec->compressor), 0);
        assert_int_equal(
                chunk_pack(codec->chunk, &codec->written, &codec->samples, codec->compressor), 0);
        assert_int_equal(dictionary_unpack(&codec->read, cursor_of(&codec->entries)), 0);
}

static void assert_tables_equal(const struct table *a, const struct table *b)
{
        assert_int_equal(a->n_entries, b->n_entries);
        assert_memory_equal(a->entries, b->entries, a->n_entries * a->entry_size);
}

static void test_any_samples_come_back_as_they_were_and_in_time_order(void **state)
{
        struct codec *codec = *state;

        for (size_t n = 1; n < 300; n += 37) {
                for (size_t i = 0; i < n; i++)
                        add_random_sample(codec);
                pack(codec);
                assert_int_equal(
                        chunk_unpack(codec->copy, &codec->read, cursor_of(&codec->samples)), 0);
                assert_int_equal(codec->copy->n_samples, n);

                for (size_t i = 0; i < n; i++) {
                        const struct sample *a = &codec->chunk->samples[i];
                        const struct sample *b = &codec->copy->samples[i];

                        assert_memory_equal(a, b, offsetof(struct sample, first_count));
                        assert_memory_equal(codec->chunk->counts + a->first_count,
                                            codec->copy->counts + b->first_count,
                                            a->n_counts * sizeof(struct sample_count));
                        assert_memory_equal(codec->chunk->branches + a->first_branch,
                                            codec->copy->branches + b->first_branch,
                                            a->n_branches * sizeof(struct sample_branch));
                        assert_true(i == 0 || b[-1].time_ns <= b->time_ns);
                }
        }
        assert_tables_equal(&codec->written.samplers, &codec->read.samplers);
        assert_tables_equal(&codec->written.attrs, &codec->read.attrs);
        assert_tables_equal(&codec->written.tasks, &codec->read.tasks);
        assert_tables_equal(&codec->written.mappings, &codec->read.mappings);
        assert_int_equal(codec->written.n_nodes, codec->read.n_nodes);
        assert_memory_equal(codec->written.nodes, codec->read.nodes,
                            codec->read.n_nodes * sizeof(struct node));
}

static void test_whole_microseconds_come_back_and_take_less_room(void **state)
{
        const uint64_t period_ns = NS_PER_S / 49, n_samples = 200;
        struct codec *codec = *state;
        size_t sizes[2];

        add_random_sample(codec);
        pack(codec);
        for (int is_rounded = 0; is_rounded < 2; is_rounded++) {
                for (uint64_t i = 0; i < n_samples; i++) {
                        uint64_t time_ns = i * period_ns + random_below(&codec->seed, 10000);

                        time_ns -= is_rounded ? time_ns % NS_PER_US : 0;
                        chunk_add(codec->chunk, &(struct sample){ time_ns, period_ns });
                }
                pack(codec);
                sizes[is_rounded] = codec->samples.size;
                assert_int_equal(
                        chunk_unpack(codec->copy, &codec->read, cursor_of(&codec->samples)), 0);
                assert_int_equal(codec->copy->n_samples, n_samples);
                assert_memory_equal(codec->copy->samples, codec->chunk->samples,
                                    n_samples * sizeof(struct sample));
        }
        assert_true(sizes[1] + n_samples < sizes[0]);
}

static void test_a_stack_is_stored_once(void **state)
{
        struct codec *codec = *state;

        add_random_sample(codec);
        pack(codec);
        assert_int_equal(dictionary_add_node(&codec->written, dictionary_node(&codec->read, 1)), 1);
        pack(codec);
        assert_int_equal(codec->entries.size, 0);
}

static void test_damage_is_noticed(void **state)
{
        struct codec *codec = *state;
        struct dictionary empty;

        for (int i = 0; i < 20; i++)
                add_random_sample(codec);
        pack(codec);

        dictionary_init(&empty);
        assert_int_equal(chunk_unpack(codec->copy, &empty, cursor_of(&codec->samples)), -EBADMSG);
        codec->samples.data[codec->samples.size / 2] ^= 1;
        assert_int_equal(chunk_unpack(codec->copy, &codec->read, cursor_of(&codec->samples)),
                         -EBADMSG);
}

static void test_a_reader_skips_unknown_columns_and_finds_missing_ones_empty(void **state)
{
        CLEANUP(buffer_clear) struct buffer plain = { 0 };
        struct buffer written[9] = { 0 };
        struct codec *codec = *state;
        struct cursor read[3];

        buffer_add_text(&written[2], "known");
        buffer_add_text(&written[8], "from a later version");
        assert_int_equal(columns_pack(&codec->samples, codec->compressor, written, 9), 0);
        assert_int_equal(columns_unpack(read, 3, 1, &plain, cursor_of(&codec->samples)), 0);
        assert_int_equal(read[0].size + read[1].size, 0);
        assert_int_equal(read[2].size, 5);
        assert_memory_equal(read[2].data, "known", 5);

        codec->samples.data[0] = COLUMNS_VERSION + 1;
        assert_int_equal(columns_unpack(read, 3, 1, &plain, cursor_of(&codec->samples)), -EBADMSG);
}

static void test_a_later_place_adds_lines_to_part_of_a_function_for_a_time(void **state)
{
        const struct source_line lines[] = { { "outer", "a.c", 10 }, { "inlined", "b.h", 20 } };
        const uint64_t object = UINT64_C(1) << 40;
        CLEANUP(names_free) struct names *names = names_new();
        struct names_log log = { 0 };
        struct codec *codec = *state;

        names_log_cgroup(&log, 77, "/system.slice");
        names_log_place(&log, &(struct code_place){ object, 0x100, 0x100,
                                                    .lines = &(struct source_line){ "outer" },
                                                    .n_lines = 1 });
        names_log_place(&log, &(struct code_place){ object, 0x110, 8, 50, 60, 0x100, lines, 2 });
        assert_int_equal(names_log_pack(&log, &codec->entries, codec->compressor), 0);
        assert_int_equal(names_unpack(names, cursor_of(&codec->entries)), 0);
        names_finish(names);

        const struct code_place *place = names_find_place(names, object, 0x117, 50);
        assert_true(place->n_lines == 2 && place->entry == 0x100 && place->lines[1].line == 20);
        assert_string_equal(place->lines[0].file, "a.c");
        assert_string_equal(place->lines[1].function, "inlined");
        assert_int_equal(names_find_place(names, object, 0x118, 50)->n_lines, 1);
        assert_int_equal(names_find_place(names, object, 0x117, 60)->n_lines, 1);
        assert_null(names_find_place(names, object, 0x200, 50));
        assert_int_equal(names_next_change(names, 50), 60);
        assert_string_equal(names_find_cgroup(names, 77), "/system.slice");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(test_any_samples_come_back_as_they_were_and_in_time_order),
                TEST(test_whole_microseconds_come_back_and_take_less_room),
                TEST(test_a_stack_is_stored_once),
                TEST(test_damage_is_noticed),
                TEST(test_a_reader_skips_unknown_columns_and_finds_missing_ones_empty),
                TEST(test_a_later_place_adds_lines_to_part_of_a_function_for_a_time),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
