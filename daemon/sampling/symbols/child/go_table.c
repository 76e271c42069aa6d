#include "daemon/sampling/symbols/child/go_table.h"

#define MAGIC_1_18 UINT32_C(0xfffffff0)
#define MAGIC_1_20 UINT32_C(0xfffffff1)

enum {
        /* A function's offset in the text, and where its entry is. A last one ends the text. */
        INDEX_BYTES = 8,
        FLAG_TOP_FRAME = 1,
        FLAG_WRITES_SP = 2,
        MAX_TEXT_PADDING = 64,
};

static uint64_t number_at(struct cursor bytes, uint64_t position, size_t size)
{
        bytes = cursor_from(bytes, position);
        return cursor_number(&bytes, size);
}

static uint64_t start_of(const struct go_table *table, size_t index)
{
        return table->text_address + number_at(table->functions, index * INDEX_BYTES, 4);
}

/* Go's code is all of the text, unless C is linked in. */
static bool find_text(struct go_table *table, Elf *elf)
{
        GElf_Shdr text;

        if (table->text_address != 0)
                return true;
        if (!elf_find_section(elf, ".text", &text) ||
            text.sh_size - start_of(table, table->n_functions) > MAX_TEXT_PADDING)
                return false;
        table->text_address = text.sh_addr;
        return true;
}

static bool read_header(struct go_table *table, struct cursor bytes)
{
        struct cursor in = bytes;
        uint64_t magic = cursor_number(&in, 6);

        if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
                return false;
        table->flags_at = magic == MAGIC_1_18 ? 37 : 41;
        table->quantum = (uint8_t)cursor_number(&in, 1);

        size_t word = cursor_number(&in, 1);
        if (word != 4 && word != 8)
                return false;
        table->n_functions = cursor_number(&in, word);
        cursor_take(&in, word);
        table->text_address = cursor_number(&in, word);
        table->names = cursor_from(bytes, cursor_number(&in, word));
        cursor_take(&in, 2 * word);
        table->values = cursor_from(bytes, cursor_number(&in, word));
        table->functions = cursor_from(bytes, cursor_number(&in, word));
        return !in.failed && table->quantum > 0 &&
               table->n_functions < table->functions.size / INDEX_BYTES;
}

struct go_table go_table_read(Elf *elf)
{
        /* An external linker merges a position-independent program's into the last. */
        static const char *const places[] = { ".gopclntab", ".data.rel.ro.gopclntab",
                                              ".data.rel.ro" };
        struct go_function first;
        struct go_table table;
        GElf_Shdr header;
        bool is_go = elf_find_section(elf, ".go.buildinfo", &header);

        for (size_t i = 0; is_go && i < ARRAY_SIZE(places); i++) {
                struct cursor bytes = elf_section_bytes(elf_find_section(elf, places[i], &header));

                for (size_t at = 0; at < bytes.size; at += sizeof(uint64_t))
                        if (read_header(&table, cursor_from(bytes, at)) && find_text(&table, elf) &&
                            go_table_get(&table, 0, &first))
                                return table;
        }
        return (struct go_table){ 0 };
}

bool go_table_get(const struct go_table *table, size_t index, struct go_function *ret)
{
        struct cursor entry = cursor_from(table->functions,
                                          number_at(table->functions, index * INDEX_BYTES + 4, 4));
        struct cursor name = cursor_from(table->names, number_at(entry, 4, 4));
        uint64_t flags = number_at(entry, table->flags_at, 1), sizes_at = number_at(entry, 16, 4);

        *ret = (struct go_function){
                .start = start_of(table, index),
                .end = start_of(table, index + 1),
                .name = (const char *)name.data,
                .is_top = flags & FLAG_TOP_FRAME,
                .switches_stacks = flags & FLAG_WRITES_SP,
                .frame_sizes =
                        sizes_at ? cursor_from(table->values, sizes_at) : (struct cursor){ 0 },
        };
        return entry.size > table->flags_at && ret->start <= ret->end &&
               table->text_address + number_at(entry, 0, 4) == ret->start && name.size > 0 &&
               memchr(name.data, '\0', name.size);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
        size_t low = 0, high = table->n_functions;

        while (low < high) {
                size_t middle = low + (high - low) / 2;

                if (start_of(table, middle) <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low > 0 && go_table_get(table, low - 1, ret) && address < ret->end;
}

/* Pairs of varints: a change of the value, which starts at -1, and how far that holds. */
int64_t go_frame_size(const struct go_table *table, const struct go_function *function,
                      uint64_t address)
{
        struct cursor in = function->frame_sizes;
        int64_t size = -1;

        for (uint64_t end = function->start; end <= address;) {
                uint32_t change = (uint32_t)cursor_varint(&in);

                if (in.failed || (change == 0 && end > function->start))
                        return -1;
                size += zigzag_decode(change);
                end += cursor_varint(&in) * table->quantum;
        }
        return MAX(size, -1);
}
