#include "daemon/model/config.h"

const char *const claim_names[] = {
        [CLAIM_SHARED] = "shared",
        [CLAIM_EXCLUSIVE] = "exclusive",
        [CLAIM_BACKGROUND] = "background",
};

const char *const fit_names[] = {
        [FIT_MULTIPLEX] = "multiplex",
        [FIT_ROTATE] = "rotate",
        [FIT_EXACT] = "exact",
};

const char *const target_kind_names[] = {
        [TARGET_CPUS] = "cpus",     [TARGET_PID] = "pid",   [TARGET_TID] = "tid",
        [TARGET_CGROUP] = "cgroup", [TARGET_SELF] = "self",
};

void labels_free(struct label *labels, size_t n_labels)
{
        for (size_t i = 0; i < n_labels; i++) {
                free(labels[i].key);
                free(labels[i].value);
        }
        free(labels);
}

int labels_add(struct label **labels, size_t *n_labels, const char *key, const char *value)
{
        struct label *label = ARRAY_APPEND(*labels, *n_labels);

        if (!label || string_set(&label->key, key) < 0)
                return -ENOMEM;
        return string_set(&label->value, value);
}

struct config *config_new(void)
{
        struct config *config = calloc(1, sizeof(*config));
        if (!config)
                return NULL;

        config->target.children = true;
        config->interval_ms = 1000;
        config->slice_ms = 100;
        return config;
}

void config_free(struct config *config)
{
        if (!config)
                return;

        for (size_t i = 0; i < config->n_events; i++)
                free(config->events[i].text);
        free(config->events);
        for (size_t i = 0; i < config->n_metrics; i++)
                free(config->metrics[i]);
        free(config->metrics);
        labels_free(config->labels, config->n_labels);
        free(config->target.cgroup);
        free(config->name);
        free(config->command);
        free(config->text);
        free(config);
}
