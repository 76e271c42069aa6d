/*
 * Build ids in the kernel's records of mappings. Since Linux 5.12 an event can ask for them, but
 * unless the kernel has been mended, it then marks the records of other events as having one too,
 * and so spoils another program's recording.
 */
#pragma once

#include "daemon/sampling/ring/ring.h"

/* Whether the kernel gives them, and only to those who ask. The first call finds out, and blocks.
 */
bool kernel_gives_build_ids(struct kernel *kernel);

/* For a reader that has not asked: the record without that mark, in scratch if need be. */
const struct perf_event_header *
record_without_build_id(const struct perf_event_header *header,
                        uint64_t scratch[static RING_MAX_RECORD_WORDS]);
