/* The formats of `pmuctl export`. docs/export.md describes what each writes. */
#pragma once

#include "client/pmuctl/export/destination.h"
#include "client/pmuctl/export/source.h"

struct export
{
        struct source source;
        struct destination destination;
        /* For the formats that hold one table. */
        const struct export_table *table;
        /* For folded stacks. */
        bool by_period;
};

typedef int export_writer(struct export *export, struct error *err);

export_writer csv_export;
export_writer jsonl_export;
export_writer sqlite_export;
export_writer trace_export;
export_writer html_export;
export_writer folded_export;
export_writer pprof_export;
export_writer svg_export;
export_writer perf_data_export;
export_writer script_export;
export_writer whole_export;
/* The same, at the end of a draft that holds something else. */
export_writer whole_append;
