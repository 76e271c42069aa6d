/* How the tables' cells stand in SQLite. */
#pragma once

#include <sqlite3.h>

#include "client/pmuctl/export/tables/tables.h"

/* A count has no declared type, since INTEGER would round those above 2^63-1 to a REAL. */
static const char *const declared_types[] = {
        [COLUMN_TEXT] = " TEXT", [COLUMN_INTEGER] = " INTEGER", [COLUMN_COUNT] = "",
        [COLUMN_REAL] = " REAL", [COLUMN_CLOCK] = " TEXT",      [COLUMN_EVENT] = " TEXT",
};

static inline int cell_bind(sqlite3_stmt *insert, int place, const struct cell *cell)
{
        if (cell->type == CELL_NULL)
                return sqlite3_bind_null(insert, place);
        if (cell->type == CELL_TEXT)
                return sqlite3_bind_text(insert, place, cell->text, -1, SQLITE_STATIC);
        if (cell->type == CELL_REAL)
                return sqlite3_bind_double(insert, place, cell->real);
        if (cell->integer <= INT64_MAX)
                return sqlite3_bind_int64(insert, place, (int64_t)cell->integer);
        return sqlite3_bind_text(insert, place, string_format("%" PRIu64, cell->integer), -1, free);
}
