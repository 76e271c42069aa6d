/*
 * Finds the symbols of one recording's code. It blocks, and one thread uses it. It never fails:
 * what it cannot be sure of stays without a name.
 */
#pragma once

#include "daemon/sampling/symbols/holds.h"
#include "daemon/sampling/symbols/kallsyms.h"

struct name_lookup {
        struct sighting sighting;
        uint64_t offset;
};

struct namer;

/* Files of processes that are gone are looked for in the root of pid. NULL without memory. */
struct namer *namer_new(struct priv *priv, struct kallsyms *kallsyms, pid_t pid);
void namer_free(struct namer *namer);
DEFINE_CLEANUP(struct namer, namer_free)

/* An object has just been mapped, and may be asked about later. */
void namer_notice(struct namer *namer, const struct sighting *sighting);

/*
 * Adds the symbols at these places to a log of names, each once in the namer's life.
 * Some are put off to a later call, at most until the last.
 */
void namer_resolve(struct namer *namer, const struct name_lookup *lookups, size_t n_lookups,
                   bool is_last, struct buffer *log);
