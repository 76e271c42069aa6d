/* How the namespaces of two tasks stand to each other, which only the helper may look at. */
#pragma once

#include "proto/util.h"

enum user_relation {
        USERS_UNRELATED,
        USERS_SAME,
        /* The task's lies in one that the caller made, and so holds every capability in. */
        USERS_OWNED,
};

/* Gives an enum user_relation. */
int namespaces_compare_users(pid_t tid, pid_t caller, uid_t caller_uid);
/* Gives the task that the caller knows as inner_id, or -ENOENT. */
int namespaces_translate_id(pid_t caller, pid_t inner_id);
