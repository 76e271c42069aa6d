/* Metric definitions: the input as a formula, and as a whole file. */
#include <assert.h>
#include <math.h>

#include "daemon/metrics/definitions.h"
#include "daemon/metrics/formula.h"

static double event_length(const char *text, size_t size, void *context)
{
        ++*(size_t *)context;
        return (double)size - 1;
}

static void try_formula(const char *text)
{
        struct formula_events events;
        struct error err = { 0 };
        size_t n_asked = 0;
        double value;

        int r = formula_evaluate(&value, text,
                                 &(struct formula_inputs){ event_length, &n_asked, 2 }, &err);
        assert(!isinf(value) && (r == 0 || isnan(value)));
        if (formula_find_events(&events, text, &err) == 0)
                assert(r == 0 && events.n_items == n_asked);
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
