/* Finds programs and debug files by their build ids: in what the user gives, installed, or served.
 */
#pragma once

#include <elfutils/debuginfod.h>

#include "daemon/sampling/symbols/child/elf_file.h"
#include "proto/error.h"

/* Starts zeroed. */
struct debug_files {
        struct given_file *given;
        size_t n_given;
        debuginfod_client *client;
        /* A server's first failure, other than not having a file, as -errno. */
        int fetch_failure;
};

void debug_files_clear(struct debug_files *files);
DEFINE_CLEAR(struct debug_files, debug_files_clear)

/* An ELF file, a directory that has some, or a Debian package. */
int debug_files_add(struct debug_files *files, const char *path, struct error *err);

enum wanted_file {
        WANT_PROGRAM,
        WANT_DEBUG_FILE,
};

/* Says whether it takes the file at that path, which may not exist. */
typedef bool file_taker(void *context, const char *path);

/*
 * Offers the files with that build id, or if it is NULL those with that name, until one is taken.
 * The servers in $DEBUGINFOD_URLS come last.
 */
bool debug_files_offer(struct debug_files *files, enum wanted_file wanted, const char *build_id,
                       const char *name, file_taker *take, void *context);
/* The path of a copy from a server, which the caller frees, or NULL. */
char *debug_files_fetch_source(struct debug_files *files, const char *build_id, const char *path);

/* Fails for anything but a regular ELF file. */
int elf_file_open_path(struct elf_file *file, const char *path);

struct build_id_text {
        char text[2 * BUILD_ID_MAX_BYTES + 1];
};

struct build_id_text build_id_format(const uint8_t *bytes, size_t size);
/* Empty if it has none. */
struct build_id_text build_id_of(Elf *elf);
