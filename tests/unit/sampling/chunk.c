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
        struct lane lane = { .cpu = random_below(seed, 4096), .event = random_below(seed, 2) };
        struct task task = { (int32_t)any_size(codec), -1, "\xff;odd", "thread" };
        struct placement placement = { any_size(codec), random_below(seed, 9) };
        struct node node = {
                .offset = any_size(codec),
                .caller = random_below(seed, dictionary->n_nodes + 1),
                .placement = table_intern(&dictionary->placements, &placement),
                .is_return = random_below(seed, 2),
        };
        struct sample sample = {
                .time_ns = any_size(codec),
                .period = any_size(codec),
                .lane = table_intern(&dictionary->lanes, &lane),
                .task = table_intern(&dictionary->tasks, &task),
                .node = dictionary_add_node(dictionary, &node),
                .n_counts = random_below(seed, 3),
                .n_branches = random_below(seed, 3),
        };
        uint64_t *words = chunk_add(codec->chunk, &sample);

        for (size_t i = 0; i < sample_n_words(&sample); i++)
                words[i] = any_size(codec);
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

                        assert_memory_equal(a, b, offsetof(struct sample, first_word));
                        assert_true(a->n_counts == b->n_counts && a->n_branches == b->n_branches);
                        assert_memory_equal(codec->chunk->words + a->first_word,
                                            codec->copy->words + b->first_word,
                                            sample_n_words(a) * sizeof(uint64_t));
                        assert_true(i == 0 || b[-1].time_ns <= b->time_ns);
                }
        }
        assert_tables_equal(&codec->written.lanes, &codec->read.lanes);
        assert_tables_equal(&codec->written.tasks, &codec->read.tasks);
        assert_tables_equal(&codec->written.placements, &codec->read.placements);
        assert_int_equal(codec->written.n_nodes, codec->read.n_nodes);
        assert_memory_equal(codec->written.nodes, codec->read.nodes,
                            codec->read.n_nodes * sizeof(struct node));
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

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(test_any_samples_come_back_as_they_were_and_in_time_order),
                TEST(test_a_stack_is_stored_once),
                TEST(test_damage_is_noticed),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
