/* Metric definitions: the input as a formula, and as a whole file. */
#include <assert.h>
#include <math.h>

#include "daemon/metrics/definitions.h"
#include "proto/formula.h"

static struct formula_value event_index(size_t index, void *context)
{
        return (struct formula_value){ (double)index };
}

static void try_formula(const char *text)
{
        CLEANUP(formula_clear) struct formula named = { 0 };
        CLEANUP(formula_clear) struct formula bound = { 0 };
        struct error err = { 0 };

        assert(formula_parse(&named, text, &err) < 0 || named.root < named.n_nodes);
        if (formula_parse_bound(&bound, text, &err) < 0)
                return;
        assert(!isinf(
                formula_evaluate(&bound, &(struct formula_inputs){ event_index, NULL, 2 }).number));
        assert(!isinf(formula_threshold(&bound)));
}

static void try_file(const char *text, size_t size)
{
        CLEANUP(definitions_unref) struct definitions *definitions = definitions_new();
        struct error err = { 0 };

        assert(definitions);
        if (definitions_read(definitions, "file", text, size, &err) < 0 ||
            definitions_check(definitions, &err) < 0)
                assert(strncmp(err.message, "file:", strlen("file:")) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(free) char *text = strndup((const char *)data, size);

        assert(text);
        try_formula(text);
        try_file((const char *)data, size);
        return 0;
}
