/* Counts as JSON. Each of these writes members into an object that the caller has begun. */
#pragma once

#include "daemon/model/aggregation.h"
#include "daemon/model/record.h"
#include "daemon/model/series.h"
#include "proto/json_writer.h"

void run_result_write(struct json_writer *json, const struct result *result, enum aggregation per);
void run_write(struct json_writer *json, const struct run_summary *run);

/* Peaks may be NULL. */
void interval_write(struct json_writer *json, const struct interval_counts *interval,
                    const struct peak *peaks, enum aggregation per);
void mark_write(struct json_writer *json, const struct result *layout, const struct mark *mark);
/* The member `after_marks`, if there are marks. */
void after_marks_write(struct json_writer *json, const struct result *result,
                       const struct mark *marks, size_t n_marks);
void region_write(struct json_writer *json, const struct result *layout,
                  const struct region *region);
