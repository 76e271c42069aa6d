#include "daemon/sampling/unwind/child/tables.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <limits.h>
#include <lzma.h>
#include <sys/mman.h>

#include "daemon/sampling/symbols/child/go_table.h"
#include "daemon/sampling/symbols/child/plt.h"

enum {
        /* Of a program's or the loader's entry, where that is written without a table. */
        MAX_ENTRY_BYTES = 128
};

struct tables {
        struct mapped file;
        struct cursor bytes;
        Elf *elf;
        uint64_t entry;
        struct segments segments;
        Dwarf_CFI *eh_frame;
        struct go_table go;
        struct mapped debug_file;
        /* NULL unless that is this file's, and has .debug_frame. */
        Elf *debug_elf;

        /* Few samples need the rest, so each part is read when the first does. */
        bool has_read_debug_frame;
        Dwarf *dwarf;
        bool has_read_stubs;
        struct plt_stub *stubs;
        size_t n_stubs;
};

void tables_free(struct tables *tables)
{
        if (!tables)
                return;

        free(tables->stubs);
        free(tables->segments.all);
        dwarf_end(tables->dwarf);
        dwarf_cfi_end(tables->eh_frame);
        elf_end(tables->debug_elf);
        elf_end(tables->elf);
        mapped_clear(&tables->debug_file);
        mapped_clear(&tables->file);
        free(tables);
}

/* The section headers may have been written to. They come last in any usual file. */
static void drop_pages(const struct mapped *file)
{
        const Elf64_Ehdr *header = file->data;
        size_t page = (size_t)getpagesize();

        if (file->size >= sizeof(*header))
                madvise(file->data, MIN(header->e_shoff ?: file->size, file->size) / page * page,
                        MADV_DONTNEED);
}

void tables_drop_pages(struct tables *tables)
{
        drop_pages(&tables->file);
        drop_pages(&tables->debug_file);
}

/*
 * Where the index follows .eh_frame, as gold and mold put it, libdw overlooks it, and reads every
 * entry into memory instead. If it finds no such section, it goes by the index's segment.
 */
static Dwarf_CFI *open_by_index(Elf *elf)
{
        GElf_Shdr frames, index;
        Elf_Scn *section = elf_find_section(elf, ".eh_frame", &frames);
        Elf_Scn *index_section = elf_find_section(elf, ".eh_frame_hdr", &index);

        if (!section || !index_section || elf_ndxscn(index_section) < elf_ndxscn(section) ||
            frames.sh_addr - frames.sh_offset != index.sh_addr - index.sh_offset)
                return NULL;

        GElf_Shdr nameless = frames;
        nameless.sh_name = 0;
        gelf_update_shdr(section, &nameless);

        Dwarf_CFI *found = dwarf_getcfi_elf(elf);
        gelf_update_shdr(section, &frames);
        return found;
}

static int tables_read(struct tables *tables, struct cursor bytes)
{
        GElf_Ehdr header;

        tables->bytes = bytes;
        tables->elf = elf_from_memory(bytes.data, bytes.size);
        if (!tables->elf || !gelf_getehdr(tables->elf, &header) ||
            gelf_getclass(tables->elf) != ELFCLASS64)
                return -ENOEXEC;

        tables->entry = header.e_entry;
        /* Only a file's section headers can be written to. */
        tables->eh_frame = (tables->file.data ? open_by_index(tables->elf) : NULL)
                                   ?: dwarf_getcfi_elf(tables->elf);
        tables->go = go_table_read(tables->elf);
        return segments_read(&tables->segments, tables->elf);
}

static bool has_debug_frame(Elf *elf)
{
        return elf && elf_find_section(elf, ".debug_frame", &(GElf_Shdr){ 0 });
}

static bool is_debug_file(Elf *elf, Elf *debug_elf, const struct mapped *debug_file)
{
        uint8_t id[BUILD_ID_MAX_BYTES], debug_id[BUILD_ID_MAX_BYTES];
        size_t size = elf_read_build_id(elf, id);
        GElf_Word checksum;

        if (size > 0)
                return elf_read_build_id(debug_elf, debug_id) == size &&
                       memcmp(id, debug_id, size) == 0;
        return dwelf_elf_gnu_debuglink(elf, &checksum) &&
               lzma_crc32(debug_file->data, debug_file->size, 0) == checksum;
}

static void add_debug_file(struct tables *tables, int fd)
{
        struct mapped *file = &tables->debug_file;

        CLEANUP(elf_end)
        Elf *elf = mapped_open(file, fd) < 0 ? NULL : elf_from_memory(file->data, file->size);
        if (has_debug_frame(elf) && is_debug_file(tables->elf, elf, file))
                tables->debug_elf = steal(elf);
}

int tables_open(struct tables **ret, int fd, int debug_fd, const struct file_claim *claim)
{
        CLEANUP(tables_free) struct tables *tables = calloc(1, sizeof(*tables));
        if (!tables)
                return -ENOMEM;

        int r = mapped_open(&tables->file, fd)
                        ?: tables_read(tables,
                                       (struct cursor){ tables->file.data, tables->file.size });
        if (r < 0)
                return r;
        if (!elf_was_mapped(tables->elf, fd, &tables->file, claim))
                return -ESTALE;
        if (debug_fd >= 0)
                add_debug_file(tables, debug_fd);

        *ret = steal(tables);
        return 0;
}

const char *tables_wanted_link(const struct tables *tables)
{
        uint8_t id[BUILD_ID_MAX_BYTES];
        size_t id_size = elf_read_build_id(tables->elf, id);
        const char *link = dwelf_elf_gnu_debuglink(tables->elf, &(GElf_Word){ 0 });

        if (!link || strlen(link) > NAME_MAX || tables->debug_elf || has_debug_frame(tables->elf))
                return NULL;
        /* Each of Debian's files names the rest of its build id, which is found by that alone. */
        return id_size == BUILD_ID_MAX_BYTES &&
                               strspn(link, "0123456789abcdef") == 2 * (id_size - 1)
                       ? NULL
                       : link;
}

int tables_from_memory(struct tables **ret, struct cursor bytes)
{
        CLEANUP(tables_free) struct tables *tables = calloc(1, sizeof(*tables));

        int r = tables ? tables_read(tables, bytes) : -ENOMEM;
        if (r == 0)
                *ret = steal(tables);
        return r;
}

/* libdw decompresses every debug section that it sees, so it is shown only this one. */
static Dwarf *open_debug_frame(Elf *elf)
{
        GElf_Shdr header;

        Elf_Scn *wanted = elf ? elf_find_section(elf, ".debug_frame", &header) : NULL;
        if (!wanted)
                return NULL;

        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
                if (section == wanted || !gelf_getshdr(section, &header) ||
                    !(header.sh_flags & SHF_COMPRESSED))
                        continue;
                header.sh_type = SHT_NOBITS;
                gelf_update_shdr(section, &header);
        }
        return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static Dwarf_CFI *debug_frame(struct tables *tables)
{
        if (tables->has_read_debug_frame)
                return dwarf_getcfi(tables->dwarf);

        tables->has_read_debug_frame = true;
        tables->dwarf = open_debug_frame(tables->elf) ?: open_debug_frame(tables->debug_elf);
        return dwarf_getcfi(tables->dwarf);
}

/* Go's own table is quicker to read than its .debug_frame, and says more. */
static Dwarf_Frame *frame_at(struct tables *tables, uint64_t address)
{
        Dwarf_Frame *frame;

        if (dwarf_cfi_addrframe(tables->eh_frame, address, &frame) == 0)
                return frame;
        return tables->go.n_functions == 0 &&
                               dwarf_cfi_addrframe(debug_frame(tables), address, &frame) == 0
                       ? frame
                       : NULL;
}

static bool has_table(struct tables *tables, uint64_t address)
{
        CLEANUP(free) Dwarf_Frame *frame = frame_at(tables, address);

        return frame;
}

static int compare_stub(const void *address, const void *element)
{
        const struct plt_stub *stub = element;
        uint64_t wanted = *(const uint64_t *)address;

        return wanted < stub->address ? -1 : wanted - stub->address >= stub->jump_size;
}

static bool is_in_stub(struct tables *tables, uint64_t address)
{
        if (!tables->has_read_stubs)
                plt_read(tables->elf, &tables->stubs, &tables->n_stubs);
        tables->has_read_stubs = true;
        return tables->n_stubs > 0 && bsearch(&address, tables->stubs, tables->n_stubs,
                                              sizeof(*tables->stubs), compare_stub);
}

static bool is_in_entry(struct tables *tables, uint64_t address)
{
        if (tables->entry == 0 || address - tables->entry >= MAX_ENTRY_BYTES)
                return false;
        while (address > tables->entry && !has_table(tables, address))
                address--;
        return !has_table(tables, address);
}

static bool save_at(struct rule *rule, unsigned number, int64_t offset)
{
        rule->saved |= UINT32_C(1) << number;
        rule->slots[number] = (int16_t)(offset / WORD);
        return rule->slots[number] * (int64_t)WORD == offset;
}

/* False unless the register is saved at an offset from the CFA, or not at all. */
static bool read_register_rule(struct rule *rule, Dwarf_Frame *frame, unsigned number)
{
        Dwarf_Op room[3], *ops;
        size_t n_ops;

        if (dwarf_frame_register(frame, (int)number, room, &ops, &n_ops) < 0)
                return false;
        /* libdw calls some registers undefined that the ABI preserves, such as rbx. */
        if (n_ops == 0)
                return true;
        if (ops != room || ops[0].atom != DW_OP_call_frame_cfa)
                return false;
        if (ops[n_ops - 1].atom == DW_OP_stack_value)
                return number == REGISTER_SP && n_ops == 2;
        return save_at(rule, number, n_ops == 2 ? (int64_t)ops[1].number : 0);
}

static struct rule rule_from_frame(Dwarf_Frame *frame)
{
        const uint32_t record = 1u << REGISTER_FP | 1u << REGISTER_RETURN;
        struct rule rule = { RULE_EXPRESSIONS };
        Dwarf_Op room[3], *ops;
        size_t n_ops;
        bool is_signal;

        int column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
        if (dwarf_frame_register(frame, column, room, &ops, &n_ops) < 0)
                return (struct rule){ RULE_UNUSABLE };
        if (n_ops == 0 && ops && column == REGISTER_RETURN)
                return (struct rule){ RULE_OUTERMOST };

        if (is_signal || column != REGISTER_RETURN || dwarf_frame_cfa(frame, &ops, &n_ops) < 0 ||
            n_ops != 1 || ops->atom != DW_OP_bregx || ops->number >= N_REGISTERS ||
            (int64_t)ops->number2 != (int32_t)ops->number2)
                return rule;
        rule.cfa_register = (uint8_t)ops->number;
        rule.cfa_offset = (int32_t)ops->number2;
        for (unsigned i = 0; i < N_REGISTERS; i++)
                if (!read_register_rule(&rule, frame, i))
                        return rule;

        /* On x86-64, code without a frame pointer also pushes that register first. */
        rule.has_frame_record = (rule.saved & record) == record &&
                                rule.slots[REGISTER_RETURN] == rule.slots[REGISTER_FP] + 1 &&
                                (CALL_PUSH_BYTES == 0 || rule.cfa_register == REGISTER_FP);
        rule.kind = RULE_OFFSETS;
        return rule;
}

/* For code that has not touched the stack since it was called. */
static struct rule rule_at_entry(void)
{
        struct rule rule = { RULE_OFFSETS, REGISTER_SP, .cfa_offset = CALL_PUSH_BYTES };

        if (CALL_PUSH_BYTES > 0)
                save_at(&rule, REGISTER_RETURN, -CALL_PUSH_BYTES);
        return rule;
}

static struct rule rule_from_go(const struct go_table *table, const struct go_function *function,
                                uint64_t address)
{
        int64_t size = go_frame_size(table, function, address);
        struct rule rule = rule_at_entry();

        /* These two leave their goroutine for good, and it may already run elsewhere. */
        if (function->is_top || strcmp(function->name, "runtime.mcall") == 0 ||
            strcmp(function->name, "runtime.morestack") == 0)
                return (struct rule){ RULE_OUTERMOST };
        if (size < 0 || size > INT32_MAX - WORD)
                return (struct rule){ RULE_UNUSABLE };
        rule.shares_frame_record = size == 0;
        if (function->switches_stacks)
                return (struct rule){ RULE_FRAME_POINTER, .shares_frame_record = size == 0 };
        if (size == 0)
                return rule;

        /* Where a call pushes nothing, the return address is kept at the bottom of the frame. */
        int64_t return_at = CALL_PUSH_BYTES > 0 ? -CALL_PUSH_BYTES : -size;
        rule.cfa_offset += (int32_t)size;
        rule.has_frame_record = rule.checks_frame_record = true;
        return save_at(&rule, REGISTER_RETURN, return_at) &&
                               save_at(&rule, REGISTER_FP, return_at - WORD)
                       ? rule
                       : (struct rule){ RULE_FRAME_POINTER };
}

static bool find_address(const struct tables *tables, uint64_t offset, uint64_t *ret)
{
        const struct segment *segment = segments_at_offset(&tables->segments, offset);

        if (segment)
                *ret = offset - segment->offset + segment->address;
        return segment;
}

struct rule tables_rule(struct tables *tables, uint64_t offset, bool is_return)
{
        struct go_function function;
        bool is_signal = false;
        uint64_t address;

        if (!find_address(tables, offset - is_return, &address))
                return (struct rule){ RULE_UNUSABLE };

        CLEANUP(free) Dwarf_Frame *frame = frame_at(tables, address);
        if (frame)
                dwarf_frame_info(frame, NULL, NULL, &is_signal);
        /* Most of these have no table, and that of arm64's has been wrong. */
        if ((!frame || is_signal) && code_returns_from_signal(cursor_from(tables->bytes, offset)))
                return (struct rule){ RULE_SIGNAL_RETURN };
        if (frame)
                return rule_from_frame(frame);
        if (go_table_find(&tables->go, address, &function))
                return rule_from_go(&tables->go, &function, address);
        if (!is_return && is_in_stub(tables, address))
                return rule_at_entry();
        return (struct rule){ is_in_entry(tables, address) ? RULE_OUTERMOST : RULE_ABSENT };
}

enum return_site tables_return_site(struct tables *tables, uint64_t offset)
{
        int64_t distance = 0;
        uint64_t address;

        if (offset > tables->bytes.size || !find_address(tables, offset - 1, &address))
                return SITE_NO_CALL;

        enum call_kind call =
                code_last_call((struct cursor){ tables->bytes.data, offset }, &distance);
        if (call != CALL_DIRECT)
                return call == CALL_NONE ? SITE_NO_CALL : SITE_CALLS_ANYTHING;

        uint64_t target = address + 1 + (uint64_t)distance;
        return has_table(tables, target) && !is_in_stub(tables, target) ? SITE_CALLS_TABLED_CODE
                                                                        : SITE_CALLS_ANYTHING;
}

Dwarf_Frame *tables_frame(struct tables *tables, uint64_t offset)
{
        uint64_t address;

        return find_address(tables, offset, &address) ? frame_at(tables, address) : NULL;
}
