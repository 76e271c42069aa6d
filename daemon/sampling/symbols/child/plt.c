#include "daemon/sampling/symbols/child/plt.h"

#include <limits.h>

enum {
        STUB_ALIGNMENT = 8,
        MAX_STUBS = 1 << 20,
};

/* A stub and the address of its slot. */
struct candidate {
        uint64_t slot;
        struct plt_stub stub;
};

struct candidates {
        struct candidate *all;
        size_t n;
};

static bool skip(struct cursor *code, const char *bytes)
{
        size_t size = strlen(bytes);

        return code->size >= size && memcmp(code->data, bytes, size) == 0 &&
               cursor_take(code, size);
}

/* These two take a stub from the code and give its slot, or give 0. */

/* [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) */
static uint64_t decode_x86_64(struct cursor *code, uint64_t address)
{
        const uint8_t *start = code->data;

        skip(code, "\xf3\x0f\x1e\xfa");
        if (skip(code, "\x41\xbb"))
                cursor_take(code, 4);
        skip(code, "\xf2");
        if (!skip(code, "\xff\x25"))
                return 0;

        int32_t distance = (int32_t)cursor_number(code, 4);
        return address + (uint64_t)(code->data - start) + (uint64_t)distance;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add; [autia1716] br x17 */
static uint64_t decode_arm64(struct cursor *code, uint64_t address)
{
        if (skip(code, "\x5f\x24\x03\xd5"))
                address += 4;

        uint64_t adrp = cursor_number(code, 4), ldr = cursor_number(code, 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
                return 0;
        if (!skip(code, "\x20\x02\x1f\xd6")) {
                cursor_take(code, 4);
                skip(code, "\x9f\x21\x03\xd5");
                cursor_take(code, 4);
        }

        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        return (address & ~UINT64_C(0xfff)) + (uint64_t)((int64_t)(pages << 43) >> 31) +
               (ldr >> 10 & 0xfff) * 8;
}

static int add_section(struct candidates *found, struct cursor bytes, uint64_t address, bool is_arm)
{
        const uint64_t usual_size = 16;

        for (size_t at = 0, first = found->n; at < bytes.size && found->n < MAX_STUBS;) {
                struct cursor code = cursor_from(bytes, at);
                uint64_t slot = (is_arm ? decode_arm64 : decode_x86_64)(&code, address + at);

                if (slot == 0 || code.failed) {
                        at += STUB_ALIGNMENT;
                        continue;
                }
                if (found->n > first) {
                        struct plt_stub *before = &found->all[found->n - 1].stub;

                        before->size = MIN(before->size, address + at - before->address);
                }

                struct candidate *candidate = ARRAY_APPEND(found->all, found->n);
                if (!candidate)
                        return -ENOMEM;

                uint64_t jump_size = bytes.size - at - code.size;
                *candidate = (struct candidate){ slot,
                                                 { address + at,
                                                   MIN(MAX(jump_size, usual_size), bytes.size - at),
                                                   jump_size } };
                at += roundup(jump_size, STUB_ALIGNMENT);
        }
        return 0;
}

static int compare_slots(const void *a, const void *b)
{
        const struct candidate *x = a, *y = b;

        return (x->slot > y->slot) - (x->slot < y->slot);
}

static int compare_addresses(const void *a, const void *b)
{
        const struct plt_stub *x = a, *y = b;

        return (x->address > y->address) - (x->address < y->address);
}

/*
 * How many relocations the section at this address begins with that name no symbol, as the loader
 * is told. In a large library they are megabytes.
 */
static int count_relative(Elf *elf, uint64_t address)
{
        uint64_t table = 0, n = 0;
        GElf_Shdr header;
        GElf_Dyn entry;

        Elf_Data *data = elf_getdata(elf_find_section(elf, ".dynamic", &header), NULL);
        for (int i = 0; i < INT_MAX && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL;
             i++) {
                if (entry.d_tag == DT_RELA)
                        table = entry.d_un.d_ptr;
                if (entry.d_tag == DT_RELACOUNT)
                        n = entry.d_un.d_val;
        }
        return table == address ? (int)MIN(n, INT_MAX) : 0;
}

static void apply_relocations(struct candidates *found, Elf *elf, Elf_Scn *section,
                              const GElf_Shdr *header)
{
        size_t link = header->sh_link;
        Elf_Data *data = elf_getdata(section, NULL);
        Elf_Data *symbols = elf_getdata(elf_getscn(elf, link), NULL);
        GElf_Shdr symbols_header = { 0 };
        GElf_Rela relocation;
        GElf_Sym symbol;

        gelf_getshdr(elf_getscn(elf, link), &symbols_header);
        for (int i = count_relative(elf, header->sh_addr);
             i < INT_MAX && gelf_getrela(data, i, &relocation); i++) {
                uint64_t type = GELF_R_TYPE(relocation.r_info);
                uint64_t index = GELF_R_SYM(relocation.r_info);
                bool is_ifunc = type == R_X86_64_IRELATIVE || type == R_AARCH64_IRELATIVE;

                if (index == 0 && !is_ifunc)
                        continue;

                struct candidate *candidate =
                        bsearch(&(struct candidate){ .slot = relocation.r_offset }, found->all,
                                found->n, sizeof(*found->all), compare_slots);
                if (candidate && is_ifunc)
                        candidate->stub.resolver = (uint64_t)relocation.r_addend;
                else if (candidate && index < INT_MAX && gelf_getsym(symbols, (int)index, &symbol))
                        candidate->stub.name =
                                elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
        }
}

static int find_candidates(struct candidates *found, Elf *elf)
{
        GElf_Ehdr file;
        GElf_Shdr header;
        int r = 0;

        if (!gelf_getehdr(elf, &file) ||
            (file.e_machine != EM_X86_64 && file.e_machine != EM_AARCH64))
                return 0;

        for (Elf_Scn *section = NULL; r == 0 && (section = elf_nextscn(elf, section));) {
                const char *name =
                        gelf_getshdr(section, &header) ? elf_section_name(elf, &header) : "";

                if (strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0)
                        r = add_section(found, elf_section_bytes(section), header.sh_addr,
                                        file.e_machine == EM_AARCH64);
        }
        return r;
}

static void candidates_clear_cleanup(struct candidates *found)
{
        free(found->all);
}

int plt_read(Elf *elf, struct plt_stub **ret, size_t *ret_n)
{
        CLEANUP(candidates_clear) struct candidates found = { 0 };
        GElf_Shdr header;

        *ret = NULL;
        *ret_n = 0;
        int r = find_candidates(&found, elf);
        if (r < 0 || found.n == 0)
                return r;

        qsort(found.all, found.n, sizeof(*found.all), compare_slots);
        for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
                if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
                    header.sh_flags & SHF_ALLOC)
                        apply_relocations(&found, elf, section, &header);

        *ret = calloc(found.n, sizeof(**ret));
        if (!*ret)
                return -ENOMEM;
        /* The table's header looks like a stub, but its slot has no relocation. */
        for (size_t i = 0; i < found.n; i++)
                if (found.all[i].stub.name || found.all[i].stub.resolver)
                        (*ret)[(*ret_n)++] = found.all[i].stub;
        qsort(*ret, *ret_n, sizeof(**ret), compare_addresses);
        return 0;
}
