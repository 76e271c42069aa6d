#include "daemon/model/record.h"

static const struct field encoding_texts[] = {
        { "name", FIELD_TEXT, MEMBER(encoding_record, name) },
        { "pmu", FIELD_TEXT, MEMBER(encoding_record, pmu) },
        { 0 },
};

/* What a record owns. */
static const struct field record_fields[] = {
        { "user", FIELD_TEXT, MEMBER(record, user) },
        { "name", FIELD_TEXT, MEMBER(record, name) },
        { "labels", FIELD_LABELS, LIST_MEMBER(record, labels, label_fields) },
        { "config", FIELD_TEXT, MEMBER(record, config) },
        { "command", FIELD_TEXT, MEMBER(record, command) },
        { "host", FIELD_TEXT, MEMBER(record, host) },
        { "kernel", FIELD_TEXT, MEMBER(record, kernel) },
        { "cpu_model", FIELD_TEXT, MEMBER(record, cpu_model) },
        { "encodings", FIELD_ARRAY, LIST_MEMBER(record, encodings, encoding_texts) },
        { 0 },
};

void record_free(struct record *record)
{
        if (record)
                members_clear(record_fields, record);
        free(record);
}

int record_add_encoding(struct record *record, const struct encoding_record *encoding)
{
        return APPEND_COPY(encoding_texts, record->encodings, record->n_encodings, encoding);
}

struct record *record_copy(const struct record *record)
{
        CLEANUP(record_free) struct record *copy = malloc(sizeof(*copy));
        if (!copy)
                return NULL;

        *copy = *record;
        return members_unshare(record_fields, copy) < 0 ? NULL : steal(copy);
}

void marks_free(struct mark *marks, size_t n_marks)
{
        for (size_t i = 0; i < n_marks; i++) {
                free(marks[i].label);
                free(marks[i].counts);
        }
        free(marks);
}

void regions_free(struct region *regions, size_t n_regions)
{
        for (size_t i = 0; i < n_regions; i++) {
                for (size_t k = 0; regions[i].counts && k < regions[i].n_counts; k++) {
                        free(regions[i].counts[k].name);
                        free(regions[i].counts[k].unit);
                }
                free(regions[i].name);
                free(regions[i].counts);
        }
        free(regions);
}
