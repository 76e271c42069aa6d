/* Any bytes as a JIT's map and as its dump, in a file that grows and is then written anew. */
#include <assert.h>
#include <sys/mman.h>

#include "daemon/sampling/jit/child/jit_code.h"

static void check(struct jit_file *file)
{
        const struct symtab *symtab = &file->versions[0].symtab;
        struct jit_name names[JIT_MAX_NAMES];

        for (size_t i = 0; file->n_versions > 0 && i < MIN(symtab->n_entries, 20); i++) {
                size_t n_names = jit_file_find(file, symtab->entries[i].end - 1, names);

                assert(n_names > 0);
                for (size_t j = 0; j < n_names; j++)
                        assert(strlen(names[j].text) > 0);
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        const struct cursor steps[] = { { data, size / 2 },
                                        { data, size },
                                        { data + size / 2, size / 2 } };
        CLEANUP(close) int fd = memfd_create("jit", MFD_CLOEXEC);
        struct jit_file map = { 0 }, dump = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
                if (ftruncate(fd, 0) < 0 || pwrite(fd, steps[i].data, steps[i].size, 0) < 0)
                        abort();
                jit_file_read_map(&map, fd, 0);
                jit_file_read_dump(&dump, fd, 0);
                check(&map);
                check(&dump);
        }
        jit_file_clear(&map);
        jit_file_clear(&dump);
        return 0;
}
