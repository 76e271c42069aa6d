/* Numbers with units, as people write them in the configuration file. */
#pragma once

#include "daemon/session/policy.h"
#include "proto/error.h"

/* Stores a key's value in its member. The key is for the error. */
typedef int value_parser(void *member, const char *key, const char *text, struct error *err);

/* These are for a uint64_t. "none" and "unlimited" are 0. */
value_parser count_parse;
/* "512M", "2 GiB": powers of 1024. A bare number is bytes. */
value_parser bytes_parse;
/* "90d", "12 hours". Only 0 needs no unit. */
value_parser seconds_parse;
/* "500ms", "2s", "10m". For short times, where "m" can only be minutes. */
value_parser milliseconds_parse;

/* 1 for "yes", "on" and their like, 0 for their opposites, and else -1. */
int switch_find(const char *text);
/* For a bool. */
value_parser switch_parse;

/* members.c: from the names in [access] to ids. This asks the name service, which may take long. */

#define DEFAULT_USERS "@pmu"
#define DEFAULT_OPERATORS "@pmu-admin"

/*
 * For a struct members: adds user names, uids and @groups, separated by spaces or commas. A name
 * that does not exist is an error, except for the two default groups.
 */
value_parser members_parse;
