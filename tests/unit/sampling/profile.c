#include "daemon/sampling/profile/profile.h"

#include "tests/unit/unit.h"

enum {
        PROGRAM = N_FIXED_OBJECTS,
        /* The same file, as a second process showed it. */
        PROGRAM_AGAIN,
        MAIN = 0x100,
        WORK = 0x200,
        NAMELESS = 0x300,
};

struct bench {
        struct names *names;
        struct dictionary dictionary;
        struct chunk *chunk;
        struct profile *profile;
        struct profile_rows page;
        /* Of the samples that are added next. */
        struct task task;
};

static int setup(void **state)
{
        struct bench *bench = *state = calloc(1, sizeof(*bench));
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        ZSTD_CCtx *compressor = ZSTD_createCCtx();
        struct buffer log = { 0 };

        for (uint32_t object = PROGRAM; object <= PROGRAM_AGAIN; object++) {
                names_log_object(&log, object, "/bin/program");
                names_log_symbol(&log, object, WORK, 0x100, "work");
                names_log_symbol(&log, object, MAIN, 0x100, "main");
        }
        names_log_pack(&log, &packed, compressor);
        ZSTD_freeCCtx(compressor);

        bench->task = (struct task){ 7, 7, "program" };
        bench->names = names_new();
        bench->chunk = chunk_new();
        dictionary_init(&bench->dictionary);
        return names_unpack(bench->names, (struct cursor){ (uint8_t *)packed.data, packed.size })
                       ?: names_finish(bench->names);
}

static int teardown(void **state)
{
        struct bench *bench = *state;

        names_unref(bench->names);
        dictionary_clear(&bench->dictionary);
        free(bench->chunk);
        profile_free(bench->profile);
        profile_rows_clear(&bench->page);
        free(bench);
        return 0;
}

static void begin(struct bench *bench, enum profile_kind by, bool addresses)
{
        struct profile_query query = { .by = by, .addresses = addresses };

        sample_filter_init(&query.filter);
        bench->profile = profile_new(&query, bench->names);
}

static void end_chunk(struct bench *bench, bool ends_segment)
{
        assert_int_equal(profile_add_chunk(bench->profile, &bench->dictionary, bench->chunk), 0);
        bench->chunk->n_samples = 0;
        if (!ends_segment)
                return;
        assert_int_equal(profile_end_segment(bench->profile, &bench->dictionary), 0);
        dictionary_empty(&bench->dictionary);
}

/* The offsets are outermost first, and end with 0. */
static void add(struct bench *bench, size_t n, uint32_t object, const uint64_t *offsets)
{
        struct dictionary *dictionary = &bench->dictionary;

        if (!chunk_has_room(bench->chunk) || !dictionary_has_room(dictionary))
                end_chunk(bench, !dictionary_has_room(dictionary));

        struct sample sample = {
                .period = 10,
                .lane = table_intern(&dictionary->lanes, &(struct lane){ .fields = LANE_STACK }),
                .task = table_intern(&dictionary->tasks, &bench->task),
        };
        for (; *offsets; offsets++)
                sample.node = dictionary_add_node(
                        dictionary,
                        &(struct node){ *offsets, sample.node,
                                        table_intern(&dictionary->placements,
                                                     &(struct placement){ .object = object }),
                                        offsets[1] != 0 });
        while (n-- > 0)
                chunk_add(bench->chunk, &sample);
}

#define ADD(bench, n, object, ...) add(bench, n, object, (uint64_t[]){ __VA_ARGS__, 0 })

static const struct profile_row *finish(struct bench *bench)
{
        end_chunk(bench, true);
        assert_int_equal(profile_sort(bench->profile), 0);
        assert_int_equal(profile_read(bench->profile, &bench->page, 0, 10), 0);
        return bench->page.rows;
}

static const struct frame *frame_of(const struct bench *bench, size_t row, size_t index)
{
        return profile_row_frame(&bench->page, &bench->page.rows[row], index);
}

static void test_a_total_counts_recursion_once_and_spans_segments(void **state)
{
        begin(*state, PROFILE_BY_SYMBOL, false);
        ADD(*state, 3, PROGRAM, MAIN + 1, WORK + 1, WORK + 1, WORK + 2);
        end_chunk(*state, true);
        ADD(*state, 2, PROGRAM_AGAIN, MAIN + 1, WORK + 9);
        ADD(*state, 1, PROGRAM, MAIN + 5);

        const struct profile_row *rows = finish(*state);
        assert_string_equal(frame_of(*state, 0, 0)->symbol, "work");
        assert_true(rows[0].self.samples == 5 && rows[0].total.samples == 5);
        assert_true(rows[1].self.samples == 1 && rows[1].total.samples == 6);
        assert_true(rows[1].self.period == 10 && rows[1].total.period == 60);
}

static void test_a_call_at_a_functions_end_belongs_to_it(void **state)
{
        begin(*state, PROFILE_BY_STACK, false);
        ADD(*state, 1, PROGRAM, WORK, WORK);

        assert_int_equal(finish(*state)[0].n_frames, 2);
        assert_string_equal(frame_of(*state, 0, 0)->symbol, "main");
        assert_string_equal(frame_of(*state, 0, 1)->symbol, "work");
}

static void test_code_past_a_symbols_end_is_not_given_its_name(void **state)
{
        begin(*state, PROFILE_BY_SYMBOL, false);
        ADD(*state, 1, PROGRAM, NAMELESS);
        finish(*state);

        assert_null(frame_of(*state, 0, 0)->symbol);
        assert_true(frame_of(*state, 0, 0)->has_offset);
        assert_int_equal(frame_of(*state, 0, 0)->offset, NAMELESS);
}

static void test_addresses_keep_places_apart(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_STACK, true);
        ADD(bench, 2, PROGRAM, MAIN + 1, WORK + 1);
        ADD(bench, 1, PROGRAM, MAIN + 1, WORK + 2);
        finish(bench);

        assert_int_equal(bench->page.n_all_rows, 2);
        assert_int_equal(frame_of(bench, 1, 1)->offset, WORK + 2);
        assert_false(profile_stacks_cut_short(&bench->page.totals));
}

static void test_samples_beyond_the_last_row_are_still_counted(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_SYMBOL, false);
        for (uint64_t i = 0; i < PROFILE_MAX_SPOTS + 1000; i++)
                ADD(bench, 1, PROGRAM, NAMELESS + i);

        const struct profile_row *rows = finish(bench);
        assert_true(rows[0].is_other);
        assert_int_equal(rows[0].self.samples, 1000);
        assert_int_equal(bench->page.n_all_rows, PROFILE_MAX_SPOTS + 1);
        assert_true(profile_stacks_cut_short(&bench->page.totals));
}

static void test_processes_with_the_same_stack_keep_rows_of_their_own(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_STACK, false);
        ADD(bench, 4, PROGRAM, MAIN + 1, WORK + 1);
        bench->task = (struct task){ 8, 8, "child" };
        ADD(bench, 2, PROGRAM, MAIN + 1, WORK + 1);
        bench->task = (struct task){ 7, 9, "program" };
        ADD(bench, 1, PROGRAM, MAIN + 1, WORK + 1);

        const struct profile_row *rows = finish(bench);
        assert_int_equal(bench->page.n_all_rows, 2);
        assert_true(string_equal(rows[0].process, "program") && rows[0].self.samples == 5);
        assert_true(string_equal(rows[1].process, "child") && rows[1].self.samples == 2);
        assert_int_equal(bench->page.n_frames, 2);
}

static void test_a_stack_beyond_the_last_row_still_counts_for_its_callers(void **state)
{
        struct bench *bench = *state;
        /* The other row, the process and main leave room for this many stacks of two more frames.
         */
        const uint64_t n_fitting = (PROFILE_MAX_ROWS - 3) / 2;

        begin(bench, PROFILE_BY_STACK, true);
        ADD(bench, 2, PROGRAM, MAIN + 1, MAIN + 1);
        end_chunk(bench, true);
        for (uint64_t i = 0; i < n_fitting + 1000; i++)
                ADD(bench, 1, PROGRAM, MAIN + 1, NAMELESS + i, WORK + 1);
        ADD(bench, 3, PROGRAM, MAIN + 1);

        const struct profile_row *rows = finish(bench);
        assert_true(rows[0].is_other && rows[0].self.samples == 1000);
        assert_int_equal(rows[1].self.samples, 3);
        assert_int_equal(rows[1].total.samples, 2 + n_fitting + 1000 + 3);
}

static void test_random_stacks_give_the_sums_that_counting_them_one_by_one_does(void **state)
{
        enum {
                N_PLACES = 9,
                MAX_DEPTH = 20
        };
        uint64_t seed = 1, self[N_PLACES] = { 0 }, total[N_PLACES] = { 0 }, n_short = 0;
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_SYMBOL, false);
        for (size_t n = 0; n < 100000; n++) {
                size_t depth = 1 + random_below(&seed, MAX_DEPTH), place = 0;
                uint64_t offsets[MAX_DEPTH + 1] = { 0 };
                bool is_in_stack[N_PLACES] = { 0 };

                for (size_t i = 0; i < depth; i++) {
                        place = random_below(&seed, N_PLACES);
                        offsets[i] = NAMELESS + 1 + place;
                        total[place] += !is_in_stack[place];
                        is_in_stack[place] = true;
                }
                self[place]++;
                n_short += depth == 1;
                add(bench, 1, PROGRAM, offsets);
        }

        const struct profile_row *rows = finish(bench);
        assert_int_equal(bench->page.n_all_rows, N_PLACES);
        assert_int_equal(bench->page.totals.n_short_stacks, n_short);
        for (size_t i = 0; i < N_PLACES; i++) {
                size_t place = frame_of(bench, i, 0)->offset - NAMELESS - 1;

                assert_int_equal(rows[i].self.samples, self[place]);
                assert_int_equal(rows[i].total.samples, total[place]);
        }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(test_a_total_counts_recursion_once_and_spans_segments),
                TEST(test_a_call_at_a_functions_end_belongs_to_it),
                TEST(test_code_past_a_symbols_end_is_not_given_its_name),
                TEST(test_addresses_keep_places_apart),
                TEST(test_samples_beyond_the_last_row_are_still_counted),
                TEST(test_processes_with_the_same_stack_keep_rows_of_their_own),
                TEST(test_a_stack_beyond_the_last_row_still_counts_for_its_callers),
                TEST(test_random_stacks_give_the_sums_that_counting_them_one_by_one_does),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
