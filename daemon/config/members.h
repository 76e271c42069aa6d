/* From the names in [access] to ids. This asks the name service, which may take long. */
#pragma once

#include "daemon/session/policy.h"

#define DEFAULT_USERS "@pmu"
#define DEFAULT_OPERATORS "@pmu-admin"

/*
 * Adds user names, uids and @groups, separated by spaces or commas. A name that does not exist is
 * an error, except for the two default groups.
 */
int members_add(struct members *members, const char *text, struct error *err);
