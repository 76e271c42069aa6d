/* Any bytes as a page of a session file, after decompression, whose checksum would stop nearly all.
 */
#include "daemon/store/tables/file/session_file.h"

#include "daemon/store/engine/db.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(db_free) struct db *db = NULL;
        struct error err = { 0 };

        if (db_open(&db, ":memory:", &err) < 0)
                abort();
        session_file_load_page(db, (struct cursor){ data, size }, 0);
        db_end(db, NULL);
        return 0;
}
