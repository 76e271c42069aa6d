/* One file's knowledge of its frames. Nothing here trusts the file's bytes. */
#pragma once

#include <elfutils/libdw.h>

#include "daemon/sampling/symbols/child/elf_file.h"
#include "daemon/sampling/unwind/child/machine.h"

enum rule_kind {
        /* Nothing can be done: the file is unreadable, or the table makes no sense. */
        RULE_UNUSABLE,
        /* No table covers the code, so it may or may not keep a frame pointer. */
        RULE_ABSENT,
        /* Only the frame pointer leads on, and the code is known to keep one. */
        RULE_FRAME_POINTER,
        RULE_OUTERMOST,
        RULE_SIGNAL_RETURN,
        /* The CFA is a register plus an offset, and registers are saved at offsets from that. */
        RULE_OFFSETS,
        /* It does not fit in a rule, so ask tables_frame() each time. */
        RULE_EXPRESSIONS,
};

/* How to get from a place in code to its caller. The CFA is the caller's stack pointer. It has no
 * padding. */
struct rule {
        uint8_t kind;
        uint8_t cfa_register;
        /* The frame pointer points at the caller's, which lies next to the return address. */
        bool has_frame_record;
        /* The saved frame pointer counts only while the register points at it. */
        bool checks_frame_record;
        /* It is Go's, and has no frame. So the frame pointer is its caller's, and leads past that.
         */
        bool shares_frame_record;
        uint8_t unused[3];
        int32_t cfa_offset;
        /* A bit for each register, and for those that are set, where it is: words from the CFA. */
        uint32_t saved;
        int16_t slots[roundup(N_REGISTERS, 4)];
};

/* What lies before a return address. */
enum return_site {
        SITE_NO_CALL = 1,
        SITE_CALLS_TABLED_CODE,
        SITE_CALLS_ANYTHING,
};

struct tables;

/* debug_fd may be -1. -ESTALE if it is not the file that was mapped. */
int tables_open(struct tables **ret, int fd, int debug_fd, const struct file_claim *claim);
/* The name in its .gnu_debuglink, if it may be worth opening again with that file. Else NULL. */
const char *tables_wanted_link(const struct tables *tables);
/* The bytes must outlive them. */
int tables_from_memory(struct tables **ret, struct cursor bytes);
void tables_free(struct tables *tables);
DEFINE_CLEANUP(struct tables, tables_free)
/* Unmaps the pages of the files that have been read, until they are read again. */
void tables_drop_pages(struct tables *tables);

/* These take offsets in the file. What lies at a return address is not the call's code. */
struct rule tables_rule(struct tables *tables, uint64_t offset, bool is_return);
enum return_site tables_return_site(struct tables *tables, uint64_t offset);
/* For the caller to free. NULL if no table covers it. */
Dwarf_Frame *tables_frame(struct tables *tables, uint64_t offset);
