/*
 * Finds the symbols of one recording's files and kernel code. It blocks, and one thread uses it. It
 * never fails: what it cannot be sure of stays without a name.
 */
#pragma once

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/holds.h"
#include "daemon/sampling/symbols/kallsyms.h"

/* It holds a reference to its object. */
struct name_lookup {
        struct mapped_object mapped;
        uint64_t offset;
        /* The one whose samples want the name. */
        uint64_t segment;
};

void name_lookups_free(struct name_lookup *lookups, size_t n_lookups);

/* Takes names for a segment, and empties the log. */
typedef void namer_output(void *context, uint64_t segment, struct names_log *log);

/* They are only lent. debug_fd may be negative. */
struct object_files {
        const struct target_root *root;
        int fd;
        int debug_fd;
};

/*
 * Takes look-ups of one object that has DWARF, and says whether it took them all. It is first asked
 * without the files, which it may still have.
 */
typedef bool namer_lines_wanted(void *context, const struct object_files *files,
                                const struct name_lookup *lookups, size_t n_lookups);

struct namer;

/* Files of processes that are gone are looked for in the root of pid. NULL without memory. */
struct namer *namer_new(struct priv *priv, struct kallsyms *kallsyms, pid_t pid,
                        namer_output *output, void *context);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer, namer_free)

/* Without this it is frugal, for a profile: names in kernel modules then take up to a minute. */
void namer_pass_on_lines(struct namer *namer, namer_lines_wanted *take, void *context);

/* An object has just been mapped, and may be asked about later. */
void namer_notice(struct namer *namer, const struct mapped_object *mapped);

/*
 * Gives the symbols at these places to the output, each once for a segment. Some are put off to a
 * later call, at most until the last.
 */
void namer_resolve(struct namer *namer, const struct name_lookup *lookups, size_t n_lookups,
                   bool is_last);
