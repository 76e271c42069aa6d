/* A session file in place of an ID. A pmud without privileges reads it, and takes the calls. */
#pragma once

#include "client/pmuctl/base/cli.h"

/* Whether the text is sure to mean a file, so that no session of that name is looked for. */
bool session_file_exists(const char *text);
bool session_file_has_suffix(const char *text);

/* From now on calls are about the file, whose session this gives. */
int session_file_open(struct cli *cli, const char *path, uint64_t *ret_session, struct error *err);
/* From now on they go to the usual daemon again. It does nothing if no file is open. */
int session_file_close(struct cli *cli, struct error *err);
