/* The whole session, as pmud packs it. */
#include <resolv.h>

#include "client/pmuctl/base/session_id.h"
#include "client/pmuctl/export/formats.h"
#include "client/pmuctl/profile/notes.h"

enum {
        /* A session that runs changes once a second. */
        MAX_TRIES = 5,
};

static int write_page(struct export *export, const char *base64, struct error *err)
{
        size_t room = strlen(base64) + 1;
        CLEANUP(free) unsigned char *data = allocated(malloc(room));
        int size = b64_pton(base64, data, room);

        if (size <= 0)
                return error_set(err, ERROR_INTERNAL, "pmud sent an answer that cannot be read");
        if (export->source.cli->signals->interruption)
                return error_set(err, ERROR_INTERNAL, "interrupted");
        return destination_write(&export->destination, data, (size_t)size, err);
}

static int write_pages(struct export *export, off_t start, struct error *err)
{
        CLEANUP_JSON struct rpc_params *params =
                run_params(field_number(export->source.run, session), 0);
        CLEANUP_JSON struct rpc_session_export *page = NULL;
        FILE *draft = export->destination.stream;
        int r;

        if (fseeko(draft, start, SEEK_SET) < 0 || ftruncate(fileno(draft), start) < 0)
                return destination_fail(&export->destination, strerror(errno), err);

        while ((r = cli_next_page(export->source.cli, RPC(session.export, params, &page), err)) > 0)
                if ((r = write_page(export, field_text(page, data) ?: "", err)) < 0)
                        break;
        return r;
}

int whole_append(struct export *export, struct error *err)
{
        off_t start = ftello(export->destination.stream);
        int r = -EBUSY;

        for (int i = 0; r == -EBUSY && i < MAX_TRIES; i++)
                r = write_pages(export, start, err);
        return r;
}

int whole_export(struct export *export, struct error *err)
{
        int r = whole_append(export, err);

        /* What other formats leave out, this one has. */
        field_remove(export->source.export, notes);
        if (field_is(export->source.run, state, "running"))
                notes_add(
                        export->source.export,
                        "the session is still running, so its last run is unfinished in the file");
        return r;
}
