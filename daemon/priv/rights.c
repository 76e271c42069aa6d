#include "daemon/priv/process.h"

#include "daemon/priv/capabilities.h"

uint64_t uid_map_hash(int directory_fd)
{
        CLEANUP(buffer_clear) struct buffer map = { 0 };

        if (procfs_read(&map, directory_fd, "uid_map") < 0)
                return 0;
        return hash_bytes(HASH_SEED, map.data, map.size);
}

static bool ids_came_by_exec(const uint32_t *before, const uint32_t *now, bool may_set_any)
{
        uint32_t effective = now[ID_EFFECTIVE];
        uint32_t saved = now[ID_SAVED];

        /* Then only the pattern that exec leaves is a sign. seteuid() keeps the saved id. */
        if (may_set_any)
                return effective != now[ID_REAL] && effective == saved &&
                       (effective != before[ID_EFFECTIVE] || now[ID_REAL] != before[ID_REAL]);

        return saved != before[ID_REAL] && saved != before[ID_EFFECTIVE] &&
               saved != before[ID_SAVED];
}

bool rights_came_by_exec(const struct rights *before, const struct rights *now, bool new_namespace)
{
        /* A new user namespace gives every capability in it, and any exec gives root its own. */
        bool any_capability = new_namespace || before->uids[ID_REAL] == 0;
        uint64_t within_reach = any_capability ? UINT64_MAX : before->capabilities;

        return (now->capabilities & ~within_reach) ||
               ids_came_by_exec(before->uids, now->uids, within_reach & CAPABILITY(CAP_SETUID)) ||
               ids_came_by_exec(before->gids, now->gids, within_reach & CAPABILITY(CAP_SETGID));
}
