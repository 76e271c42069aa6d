/* Any bytes as a JIT's map, read in two parts as it grows. */
#include <assert.h>

#include "daemon/sampling/symbols/child/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        struct image image = { 0 };
        struct symbol symbol;

        image_read_perf_map(&image, (const char *)data, size / 2);
        image_read_perf_map(&image, (const char *)data, size);
        for (size_t i = 0; i < image.symtab.n_entries; i++) {
                uint64_t last = image.symtab.entries[i].end - 1;

                assert(symtab_find(&image.symtab, last, &symbol));
                assert(symbol.start <= last && last < symbol.end && strlen(symbol.name) > 0);
        }
        image_clear(&image);
        return 0;
}
