/*
 * The kernel's symbols. They take some tens of milliseconds to read, so recordings share them. Any
 * thread may call these. The text is the kernel's own, and needs no sandbox.
 */
#pragma once

#include <pthread.h>

#include "daemon/priv/priv.h"
#include "daemon/sampling/symbols/symtab.h"

struct kallsyms {
        pthread_mutex_t lock;
        struct symtab symtab;
        /* The kernel proper, whose symbols never change. */
        uint64_t text_start;
        uint64_t text_end;
        /* 0 if they have not been read. */
        uint64_t read_ns;
};

#define KALLSYMS_INIT ((struct kallsyms){ .lock = PTHREAD_MUTEX_INITIALIZER })

/* Frees their memory until they are needed again. */
void kallsyms_forget(struct kallsyms *kallsyms);

/*
 * Reads them unless that has been done since since_ns, and blocks. They are empty if they cannot be
 * read. They may be used until kallsyms_release().
 */
void kallsyms_acquire(struct kallsyms *kallsyms, struct priv *priv, uint64_t since_ns);
void kallsyms_release(struct kallsyms *kallsyms);

/* Replaces them by those of a file in the form of /proc/kallsyms. Takes the descriptor. */
int kallsyms_read(struct kallsyms *kallsyms, int fd);
