/*
 * Consecutive intervals as compressed bytes, without loss. docs/storage.md gives the format.
 * Both directions go an interval at a time, so that a chunk never stands in memory as counts.
 */
#pragma once

#include "daemon/model/series.h"
#include "proto/buffer.h"

/* The layout of a run's grids. */
struct shape {
        size_t n_events;
        size_t n_rows;
        /* Beside each grid of a summary. */
        size_t n_peaks;
};

static inline size_t shape_cells(struct shape shape)
{
        return shape.n_events * shape.n_rows;
}

struct chunk_writer;

/* NULL without memory. */
struct chunk_writer *chunk_writer_new(struct shape shape, uint64_t from_ns);
void chunk_writer_free(struct chunk_writer *writer);
DEFINE_CLEANUP(struct chunk_writer, chunk_writer_free)

void chunk_writer_add(struct chunk_writer *writer, uint64_t end_ns, const struct count *grid);
/* Follows each chunk_writer_add(), if the shape has peaks. */
void chunk_writer_add_peaks(struct chunk_writer *writer, const struct peak *peaks);
/* Appends the chunk to out. */
int chunk_writer_finish(struct chunk_writer *writer, struct buffer *out);

struct interval {
        uint64_t from_ns;
        uint64_t end_ns;
        const struct count *grid;
        /* NULL unless the chunk has them. */
        const struct peak *peaks;
};

struct chunk_reader;

/* -EBADMSG if the bytes are damaged, or hold another shape. They are not needed afterwards. */
int chunk_reader_new(struct chunk_reader **ret, struct shape shape, struct cursor bytes);
void chunk_reader_free(struct chunk_reader *reader);
DEFINE_CLEANUP(struct chunk_reader, chunk_reader_free)

/* A chunk that was written without them has none, whatever the shape says. */
bool chunk_reader_has_peaks(const struct chunk_reader *reader);

/* 1 with an interval, whose grid lasts until the next call; 0 at the end; or -EBADMSG. */
int chunk_reader_next(struct chunk_reader *reader, struct interval *ret);
