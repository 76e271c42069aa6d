#include "daemon/model/record.h"

void record_free(struct record *record)
{
        if (!record)
                return;

        for (size_t i = 0; i < record->n_encodings; i++) {
                free(record->encodings[i].name);
                free(record->encodings[i].pmu);
        }
        free(record->encodings);
        labels_free(record->labels, record->n_labels);
        free(record->user);
        free(record->name);
        free(record->config);
        free(record->command);
        free(record->host);
        free(record->kernel);
        free(record->cpu_model);
        free(record);
}

int record_add_encoding(struct record *record, const struct encoding_record *encoding)
{
        struct encoding_record *copy = ARRAY_APPEND(record->encodings, record->n_encodings);
        if (!copy)
                return -ENOMEM;

        *copy = *encoding;
        copy->name = copy->pmu = NULL;
        if (string_set(&copy->name, encoding->name) < 0)
                return -ENOMEM;
        return string_set(&copy->pmu, encoding->pmu);
}

struct record *record_copy(const struct record *record)
{
        CLEANUP(record_free) struct record *copy = malloc(sizeof(*copy));
        if (!copy)
                return NULL;

        *copy = (struct record){
                .session = record->session,
                .uid = record->uid,
                .always_on = record->always_on,
                .created_at_us = record->created_at_us,
                .process = record->process,
                .state = record->state,
                .n_runs = record->n_runs,
        };
        if (string_set(&copy->user, record->user) < 0 ||
            string_set(&copy->name, record->name) < 0 ||
            string_set(&copy->config, record->config) < 0 ||
            string_set(&copy->command, record->command) < 0 ||
            string_set(&copy->host, record->host) < 0 ||
            string_set(&copy->kernel, record->kernel) < 0 ||
            string_set(&copy->cpu_model, record->cpu_model) < 0)
                return NULL;

        for (size_t i = 0; i < record->n_labels; i++)
                if (labels_add(&copy->labels, &copy->n_labels, record->labels[i].key,
                               record->labels[i].value) < 0)
                        return NULL;
        for (size_t i = 0; i < record->n_encodings; i++)
                if (record_add_encoding(copy, &record->encodings[i]) < 0)
                        return NULL;
        return steal(copy);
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
                free(regions[i].name);
                free(regions[i].counts);
        }
        free(regions);
}
