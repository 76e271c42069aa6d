#include "daemon/sampling/profile/profile.h"

#include "tests/unit/unit.h"

enum {
        PROGRAM = N_FIXED_OBJECTS,
        /* The same file, as a second process showed it. */
        PROGRAM_AGAIN,
        MAX_ROWS = 16384,
        MAIN = 0x100,
        WORK = 0x200,
        /* Its code has one name until the time 100, and another from then on. */
        REUSED = 0x280000,
        NAMELESS = 0x300000,
};

struct bench {
        struct names *names;
        struct dictionary dictionary;
        struct chunk *chunk;
        struct profile *profile;
        struct profile_rows page;
        /* Of the samples that are added next. */
        struct task task;
        struct sample sample;
};

static void log_function(struct names_log *log, struct code_place place, const char *name)
{
        place.size = 0x100;
        place.lines = &(struct source_line){ name };
        place.n_lines = 1;
        names_log_place(log, &place);
}

static int setup(void **state)
{
        struct bench *bench = *state = calloc(1, sizeof(*bench));
        CLEANUP(buffer_clear) struct buffer packed = { 0 };
        ZSTD_CCtx *compressor = ZSTD_createCCtx();
        struct names_log log = { 0 };

        for (uint32_t object = PROGRAM; object <= PROGRAM_AGAIN; object++) {
                names_log_object(&log, object, "/bin/program");
                log_function(&log, (struct code_place){ object, WORK }, "work");
                log_function(&log, (struct code_place){ object, MAIN }, "main");
        }
        log_function(&log, (struct code_place){ PROGRAM, REUSED }, "early");
        log_function(&log, (struct code_place){ PROGRAM, REUSED, .from_ns = 100 }, "late");
        names_log_pack(&log, &packed, compressor);
        ZSTD_freeCCtx(compressor);

        bench->task = (struct task){ 7, 7, "program" };
        bench->sample.period = 10;
        bench->names = names_new();
        bench->chunk = chunk_new();
        dictionary_init(&bench->dictionary);
        int r = names_unpack(bench->names, (struct cursor){ (uint8_t *)packed.data, packed.size });
        names_finish(bench->names);
        return r;
}

static int teardown(void **state)
{
        struct bench *bench = *state;

        names_free(bench->names);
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
        bench->profile = profile_new(&query, MAX_ROWS);
}

static void end_chunk(struct bench *bench, bool ends_segment)
{
        struct segment_view segment = { &bench->dictionary, bench->names };

        assert_int_equal(profile_add_chunk(bench->profile, &segment, bench->chunk), 0);
        bench->chunk->n_samples = 0;
        if (!ends_segment)
                return;
        assert_int_equal(profile_end_segment(bench->profile, &segment), 0);
        dictionary_empty(&bench->dictionary);
}

/* The offsets are outermost first, and end with 0. */
static void add(struct bench *bench, size_t n, uint32_t object, const uint64_t *offsets)
{
        struct dictionary *dictionary = &bench->dictionary;

        if (!chunk_has_room(bench->chunk) || !dictionary_has_room(dictionary))
                end_chunk(bench, !dictionary_has_room(dictionary));

        struct sample sample = bench->sample;

        sample.sampler =
                table_intern(&dictionary->samplers, &(struct sampler){ .fields = SAMPLER_STACK });
        sample.task = table_intern(&dictionary->tasks, &bench->task);
        for (; *offsets; offsets++)
                sample.node = dictionary_add_node(
                        dictionary,
                        &(struct node){ *offsets, sample.node,
                                        table_intern(&dictionary->mappings,
                                                     &(struct stored_mapping){ .object = object }),
                                        offsets[1] != 0 });
        while (n-- > 0)
                chunk_add(bench->chunk, &sample);
}

#define ADD(bench, n, object, ...) add(bench, n, object, (uint64_t[]){ __VA_ARGS__, 0 })

static const struct profile_row *finish(struct bench *bench)
{
        end_chunk(bench, true);
        assert_int_equal(profile_finish(bench->profile), 0);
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
        assert_int_equal(bench->page.totals.stack_ends[STACK_END_WHOLE].samples, 3);
}

/* One function has a sample among the first, none while the rows overflow, and most of the last. */
static void add_too_many_places(struct bench *bench)
{
        ADD(bench, 1, PROGRAM, MAIN + 1, WORK + 1);
        bench->sample.period = 20;
        for (uint64_t i = 0; i < MAX_ROWS + 1000; i++)
                ADD(bench, 1, PROGRAM, MAIN + 1, NAMELESS + i);
        bench->sample.period = 10;
        ADD(bench, 5000, PROGRAM, MAIN + 1, WORK + 1);
}

static const struct profile_row *sum_too_many_places(struct bench *bench, enum profile_kind by)
{
        begin(bench, by, false);
        add_too_many_places(bench);
        end_chunk(bench, true);
        assert_int_equal(profile_finish(bench->profile), -EAGAIN);
        add_too_many_places(bench);
        return finish(bench);
}

static void test_a_full_profile_drops_the_lightest_rows_and_the_rest_are_exact(void **state)
{
        struct bench *bench = *state;
        const struct profile_row *rows = sum_too_many_places(bench, PROFILE_BY_SYMBOL);

        assert_true(rows[0].is_other);
        assert_string_equal(frame_of(bench, 1, 0)->symbol, "work");
        assert_int_equal(rows[1].self.samples, 5001);
        /* The rows that are not of one sample are the other one, work and main. */
        assert_int_equal(rows[0].self.samples, MAX_ROWS + 1000 - (bench->page.n_all_rows - 3));
        assert_int_equal(bench->page.totals.omitted.samples, rows[0].self.samples);
}

static void test_with_too_many_leaves_the_heavy_ones_are_exact_by_stack_too(void **state)
{
        struct bench *bench = *state;
        const struct profile_row *rows = sum_too_many_places(bench, PROFILE_BY_STACK);

        assert_string_equal(frame_of(bench, 0, 0)->symbol, "main");
        assert_string_equal(frame_of(bench, 0, 1)->object, "[folded]");
        assert_int_equal(bench->page.totals.folded.samples, rows[0].self.samples);
        assert_string_equal(frame_of(bench, 1, 1)->symbol, "work");
        assert_int_equal(rows[1].self.samples, 5001);
}

static void test_rows_are_ranked_by_what_their_samples_stand_for(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_SYMBOL, false);
        ADD(bench, 9, PROGRAM, MAIN + 1);
        bench->sample.period = 100;
        ADD(bench, 1, PROGRAM, WORK + 1);
        bench->sample.period = 1000;
        ADD(bench, 1, PROGRAM, NAMELESS);

        const struct profile_row *rows = finish(bench);
        assert_true(rows[0].self.period == 1000 && rows[1].self.period == 100 &&
                    rows[2].self.period == 90);
        assert_int_equal(bench->page.totals.namings[NAMED].period, 190);
        assert_int_equal(bench->page.totals.namings[UNNAMED_FILE].period, 1000);
}

static void test_reused_code_has_the_name_of_the_samples_time(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_SYMBOL, false);
        for (bench->sample.time_ns = 97; bench->sample.time_ns < 102; bench->sample.time_ns++)
                ADD(bench, 1, PROGRAM, REUSED);

        const struct profile_row *rows = finish(bench);
        assert_true(rows[0].self.samples == 3 && rows[1].self.samples == 2);
        assert_string_equal(frame_of(bench, 0, 0)->symbol, "early");
        assert_string_equal(frame_of(bench, 1, 0)->symbol, "late");
}

static void test_a_stack_that_was_cut_says_so_in_place_of_its_callers(void **state)
{
        struct bench *bench = *state;

        begin(bench, PROFILE_BY_STACK, false);
        bench->sample.stack_end = STACK_END_TOO_DEEP;
        ADD(bench, 2, PROGRAM, WORK + 1, WORK + 1);

        assert_int_equal(finish(bench)[0].n_frames, 3);
        assert_string_equal(frame_of(bench, 0, 0)->object, "[truncated]");
        assert_int_equal(bench->page.totals.stack_ends[STACK_END_TOO_DEEP].samples, 2);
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
        assert_true(string_equal(rows[0].owner.process, "program") && rows[0].self.samples == 5);
        assert_true(string_equal(rows[1].owner.process, "child") && rows[1].self.samples == 2);
        assert_int_equal(bench->page.n_frames, 2);
}

static void test_light_stacks_are_folded_and_keep_their_leaf_and_outer_frames(void **state)
{
        enum {
                N_LIGHT = MAX_ROWS
        };
        struct bench *bench = *state;
        uint64_t in_work = 0;

        begin(bench, PROFILE_BY_STACK, false);
        for (uint64_t i = 0; i < N_LIGHT; i++)
                ADD(bench, 1, PROGRAM, MAIN + 1, NAMELESS + i % 1000, NAMELESS + i / 1000, NAMELESS,
                    NAMELESS, WORK + 1);
        ADD(bench, 15000, PROGRAM, MAIN + 1, NAMELESS, MAIN + 1, REUSED);

        const struct profile_row *rows = finish(bench);
        assert_true(rows[0].self.samples == 15000 && rows[0].n_frames == 4);
        assert_in_range(bench->page.totals.folded.samples, 1, N_LIGHT - 1);

        for (size_t first = 1; first < bench->page.n_all_rows; first += bench->page.n_rows) {
                profile_rows_clear(&bench->page);
                assert_int_equal(profile_read(bench->profile, &bench->page, first, SIZE_MAX), 0);
                for (size_t i = 0; i < bench->page.n_rows; i++) {
                        assert_string_equal(frame_of(bench, i, 0)->symbol, "main");
                        assert_string_equal(
                                frame_of(bench, i, bench->page.rows[i].n_frames - 1)->symbol,
                                "work");
                        in_work += bench->page.rows[i].self.samples;
                }
        }
        assert_int_equal(in_work, N_LIGHT);
}

/* Every hundredth sample has one stack, and nearly each of the others has its own. */
static void test_folding_again_and_again_keeps_a_thinly_spread_stack_and_every_leaf(void **state)
{
        enum {
                N_LEAVES = 50,
                DEPTH = 12,
                N_SAMPLES = 40000
        };
        uint64_t seed = 1, expected[N_LEAVES] = { 0 }, found[N_LEAVES] = { 0 };
        struct texts seen = { 0 };
        struct bench *bench = *state;
        size_t n_steady = 0;

        begin(bench, PROFILE_BY_STACK, false);
        for (size_t n = 0; n < N_SAMPLES; n++) {
                uint64_t offsets[DEPTH + 1] = { MAIN + 1 }, leaf = random_below(&seed, N_LEAVES);

                for (size_t i = 1; i < DEPTH; i++)
                        offsets[i] = NAMELESS + (i + 1 < DEPTH ? random_below(&seed, 4) : leaf);
                expected[leaf]++;
                add(bench, 1, PROGRAM, offsets);
                if (n % 100 == 0) {
                        ADD(bench, 1, PROGRAM, MAIN + 1, WORK + 1, MAIN + 1, WORK + 1);
                        end_chunk(bench, true);
                }
        }
        finish(bench);

        for (size_t first = 0; first < bench->page.n_all_rows; first += bench->page.n_rows) {
                profile_rows_clear(&bench->page);
                assert_int_equal(profile_read(bench->profile, &bench->page, first, SIZE_MAX), 0);
                for (size_t i = 0; i < bench->page.n_rows; i++) {
                        const struct profile_row *row = &bench->page.rows[i];
                        const struct frame *leaf = frame_of(bench, i, row->n_frames - 1);
                        CLEANUP(buffer_clear) struct buffer name = { 0 };

                        for (size_t j = 0; j < row->n_frames; j++)
                                frame_add_name(&name, frame_of(bench, i, j));
                        texts_intern(&seen, name.data);
                        if (string_equal(name.data, "mainworkmainwork"))
                                n_steady = row->self.samples;
                        else
                                found[leaf->offset - NAMELESS] += row->self.samples;
                }
        }
        assert_int_equal(n_steady, N_SAMPLES / 100);
        assert_memory_equal(found, expected, sizeof(found));
        assert_int_equal(seen.table.n_entries, bench->page.n_all_rows);
        assert_true(bench->page.totals.folded.samples > N_SAMPLES / 2);
        texts_clear(&seen);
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
        for (size_t n = 0; n < 20000; n++) {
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
        assert_int_equal(bench->page.totals.stack_ends[STACK_END_UNSTATED].samples, n_short);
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
                TEST(test_a_full_profile_drops_the_lightest_rows_and_the_rest_are_exact),
                TEST(test_with_too_many_leaves_the_heavy_ones_are_exact_by_stack_too),
                TEST(test_rows_are_ranked_by_what_their_samples_stand_for),
                TEST(test_reused_code_has_the_name_of_the_samples_time),
                TEST(test_a_stack_that_was_cut_says_so_in_place_of_its_callers),
                TEST(test_processes_with_the_same_stack_keep_rows_of_their_own),
                TEST(test_light_stacks_are_folded_and_keep_their_leaf_and_outer_frames),
                TEST(test_folding_again_and_again_keeps_a_thinly_spread_stack_and_every_leaf),
                TEST(test_random_stacks_give_the_sums_that_counting_them_one_by_one_does),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
