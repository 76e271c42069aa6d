/* When triggers have fired: for their daily caps, and to say which samples are worth keeping. */
#pragma once

#include "daemon/model/trigger.h"
#include "daemon/store/store.h"

/* The span around a firing. */
#define KEEP_AROUND_NS (300 * NS_PER_S)

/* It is retried if it fails. */
int store_add_firing(struct store *store, const struct firing *firing);

/* Oldest first. If they cannot be read, there are none. */
typedef void store_found_firings(void *context, const struct firing *firings, size_t n_firings);

/* A trigger's since that time, or the newest MAX_FIRINGS_PER_DAY of them. It borrows the name. */
int store_firings(struct store *store, uid_t uid, const char *name, int64_t since_us,
                  store_found_firings *done, void *context);
