#include "daemon/store/tables/samples/samples.h"

#include <stdio.h>

#include "tests/unit/store/rig.h"

enum {
        N_SEGMENTS = 3,
        BATCHES_PER_SEGMENT = 100,
        N_BATCHES = N_SEGMENTS * BATCHES_PER_SEGMENT,
        OBJECT = N_FIXED_OBJECTS,
};

#define BATCH_NS (3 * NS_PER_S)

/* Its one sample is of a new process, in a new function that the last batch's has called. */
static struct sample_batch *make_batch(struct dictionary *dictionary, uint64_t number)
{
        struct sample_batch *batch = calloc(1, sizeof(*batch));
        CLEANUP(free) struct chunk *chunk = chunk_new();
        ZSTD_CCtx *compressor = ZSTD_createCCtx();
        struct names_log log = { 0 };
        char name[32];

        *batch = (struct sample_batch){ number, 1 + (number - 1) / BATCHES_PER_SEGMENT,
                                        number * BATCH_NS, number * BATCH_NS, .is_frugal = true };
        if (number % BATCHES_PER_SEGMENT == 1)
                dictionary_empty(dictionary);

        struct node node = { number * 16, dictionary->n_nodes,
                             table_intern(&dictionary->mappings,
                                          &(struct stored_mapping){ number << 20, OBJECT }) };
        chunk_add(chunk,
                  &(struct sample){
                          .time_ns = batch->first_ns,
                          .period = 1,
                          .sampler = table_intern(&dictionary->samplers,
                                                  &(struct sampler){ .fields = SAMPLER_PC }),
                          .task = table_intern(&dictionary->tasks, &(struct task){ (int)number }),
                          .node = dictionary_add_node(dictionary, &node),
                  });
        snprintf(name, sizeof(name), "f%u", (unsigned)number);
        names_log_object(&log, OBJECT, "/bin/program");
        names_log_place(&log, &(struct code_place){
                                      OBJECT, node.offset, 16, .entry = number % 2 * node.offset,
                                      .lines = &(struct source_line){ name }, .n_lines = 1 });

        assert_int_equal(names_log_pack(&log, &batch->names, compressor), 0);
        assert_int_equal(dictionary_pack(dictionary, &batch->dictionary, compressor), 0);
        assert_int_equal(chunk_pack(chunk, dictionary, &batch->samples, compressor), 0);
        ZSTD_freeCCtx(compressor);
        return batch;
}

static void on_listed(void *rig, const struct error *err, void *answer)
{
        const struct sample_page *page = answer;

        assert_null(err);
        assert_int_equal(page->listing.n_samples, N_BATCHES);
        for (uint64_t number = 1; number <= N_BATCHES; number++) {
                const struct listed_sample *listed = &page->listing.samples[number - 1];
                char name[32];

                snprintf(name, sizeof(name), "f%u", (unsigned)number);
                assert_string_equal(listed->frame.symbol, name);
                assert_int_equal(listed->frame.entry, number % 2 * number * 16);
                assert_int_equal(listed->task.pid, number);
                assert_int_equal(listed->pc, (number << 20) + number * 16);
        }
        rig_written(rig, NULL);
}

static void a_profiles_closed_segments_are_merged_and_read_the_same(void **state)
{
        struct rig *rig = *state;
        CLEANUP(simulated_clear) struct simulated run = rig_begin(rig, 1, NS_PER_S);
        const char *uncharged = "SELECT bytes - (SELECT total(bytes) FROM sample_chunks)"
                                " - (SELECT total(bytes) FROM sample_dictionaries)"
                                " - (SELECT total(bytes) FROM sample_names) FROM owners";
        int64_t other_bytes = rig_sql(rig, uncharged);
        struct sample_query query = { .limit = N_BATCHES };
        struct dictionary dictionary;

        dictionary_init(&dictionary);
        for (uint64_t number = 1; number <= N_BATCHES; number++)
                assert_int_equal(store_add_samples(rig->store, run.result->session, 1,
                                                   make_batch(&dictionary, number)),
                                 0);
        dictionary_clear(&dictionary);
        assert_int_equal(rig_sync(rig), ERROR_NONE);

        assert_int_equal(rig_sql(rig, "SELECT count(*) FROM sample_dictionaries"),
                         N_SEGMENTS - 1 + BATCHES_PER_SEGMENT);
        assert_int_equal(rig_sql(rig, "SELECT count(*) FROM sample_names"),
                         N_SEGMENTS - 1 + BATCHES_PER_SEGMENT);
        assert_int_equal(rig_sql(rig, uncharged), other_bytes);

        sample_filter_init(&query.what.filter);
        rig_wait(rig,
                 store_samples(rig->store, EVERYONE, &(struct session_ref){ run.result->session },
                               &query, on_listed, rig));
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                rig_test(a_profiles_closed_segments_are_merged_and_read_the_same),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
