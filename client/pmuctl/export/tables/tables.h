/* A run as flat tables. Each is described once, for CSV, JSON Lines and SQLite alike. */
#pragma once

#include "client/pmuctl/export/source.h"

enum {
        TABLE_MAX_COLUMNS = 24,
        TABLE_DEPTH = 2,
};

/* Where a table's items come from. */
enum feed {
        FEED_RUN,
        FEED_INTERVALS,
        FEED_SAMPLES,
};

/* A row is a path into the daemon's JSON, and each column reads one of the objects on it. */
enum level {
        AT_RUN,
        AT_ITEM,
        AT_OUTER,
        AT_INNER,
        N_LEVELS,
};

enum column_type {
        COLUMN_TEXT,
        COLUMN_INTEGER,
        /* An integer that may need all 64 bits. */
        COLUMN_COUNT,
        COLUMN_REAL,
        /* Nanoseconds since the run began, shown as the time on the clock. */
        COLUMN_CLOCK,
        /* An index into the run's events, shown as that event's name. */
        COLUMN_EVENT,
};

/* As a column's key: the object's index in its array, and the object itself. */
#define KEY_INDEX "#"
#define KEY_SELF "."

struct export_column {
        const char *name;
        enum column_type type;
        enum level level;
        /* NULL: the same as the name. */
        const char *key;
        /* A member of the object that holds the key, or NULL. */
        const char *within;
};

struct export_step {
        const char *key;
        enum {
                STEP_EACH,
                /* An object that lacks the array stands for its only entry. */
                STEP_EACH_OR_SELF,
                STEP_SELF_AND_EACH,
        } kind;
};

struct export_table {
        const char *name;
        enum feed feed;
        /* The arrays that lead from an item to its outer and its inner object. */
        struct export_step steps[TABLE_DEPTH];
        /* They end with an empty one. */
        struct export_column columns[TABLE_MAX_COLUMNS + 1];
};

/* They end with an empty one. */
extern const struct export_table export_tables[];

struct cell {
        enum {
                CELL_NULL,
                CELL_TEXT,
                CELL_INTEGER,
                CELL_REAL,
        } type;
        union {
                const char *text;
                uint64_t integer;
                double real;
        };
};

/* There is a cell for each column. */
typedef int row_handler(const struct export_table *table, const struct cell *cells, void *context,
                        struct error *err);

int rows_of_table(const struct export_table *table, struct source *source, row_handler *handle,
                  void *context, struct error *err);
/* Gives the rows of all the tables of a feed, in one pass over it. */
int rows_of_feed(enum feed feed, struct source *source, row_handler *handle, void *context,
                 struct error *err);
/* The same for FEED_SAMPLES, as source_distinct_samples() gives them. */
int rows_of_distinct_samples(struct source *source, row_handler *handle, value_handler *end_page,
                             void *context, struct error *err);
