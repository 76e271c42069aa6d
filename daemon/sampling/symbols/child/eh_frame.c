/* libdw finds the entries, but tells nobody what range of code each is for. */
#include "daemon/sampling/symbols/child/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
        FORMAT_MASK = 0x0f,
        BASE_MASK = 0x70,
};

/* Fails for the formats that no linker uses for addresses. */
static uint64_t read_encoded(struct cursor *in, uint8_t encoding, size_t address_size)
{
        switch (encoding & FORMAT_MASK) {
        case DW_EH_PE_absptr:
                return cursor_number(in, address_size);
        case DW_EH_PE_udata4:
                return cursor_number(in, 4);
        case DW_EH_PE_sdata4:
                return (uint64_t)(int32_t)cursor_number(in, 4);
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8:
                return cursor_number(in, 8);
        default:
                in->failed = true;
                return 0;
        }
}

/* How the addresses in this CIE's FDEs are encoded. */
static uint8_t read_encoding(const Dwarf_CIE *cie, size_t address_size)
{
        struct cursor in = { .data = cie->augmentation_data, .size = cie->augmentation_data_size };

        for (const char *letter = cie->augmentation; *letter; letter++) {
                if (!strchr("LPR", *letter))
                        continue;

                uint8_t encoding = (uint8_t)cursor_number(&in, 1);
                if (*letter == 'R')
                        return in.failed ? DW_EH_PE_omit : encoding;
                if (*letter == 'P')
                        read_encoded(&in, encoding, address_size);
        }
        return DW_EH_PE_absptr;
}

int eh_frame_visit(Elf *elf, function_visitor *visit, void *context)
{
        const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
        size_t address_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
        Dwarf_Off next, after_cie, cie_at = DW_CIE_ID_64;
        uint8_t encoding = DW_EH_PE_omit;
        Dwarf_CFI_Entry entry, cie;
        GElf_Shdr header;
        int r = 0;

        Elf_Data *data = elf_rawdata(elf_find_section(elf, ".eh_frame", &header), NULL);
        if (!data || !data->d_buf)
                return 0;

        for (Dwarf_Off at = 0; r == 0 && dwarf_next_cfi(ident, data, true, at, &next, &entry) == 0;
             at = next) {
                if (dwarf_cfi_cie_p(&entry))
                        continue;
                if (entry.fde.CIE_pointer != cie_at) {
                        cie_at = entry.fde.CIE_pointer;
                        bool is_sound =
                                dwarf_next_cfi(ident, data, true, cie_at, &after_cie, &cie) == 0 &&
                                dwarf_cfi_cie_p(&cie);
                        encoding = is_sound ? read_encoding(&cie.cie, address_size) : DW_EH_PE_omit;
                }

                struct cursor in = { entry.fde.start, (size_t)(entry.fde.end - entry.fde.start) };
                uint64_t address = read_encoded(&in, encoding, address_size);
                uint64_t size = read_encoded(&in, encoding, address_size);

                if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
                        address += header.sh_addr +
                                   (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
                else if (encoding & BASE_MASK)
                        continue;
                if (!in.failed)
                        r = visit(context, address, size);
        }
        return r;
}
