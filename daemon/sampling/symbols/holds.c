#include "daemon/sampling/symbols/holds.h"

#include <limits.h>

#define KEEP_NS (10 * NS_PER_S)

void holds_init(struct holds *holds, struct priv *priv, pid_t pid)
{
        *holds = (struct holds){ .priv = priv };
        if (target_root_new(&holds->default_root, priv, pid) < 0)
                target_root_new(&holds->default_root, priv, getpid());
}

void holds_drop(struct hold *hold)
{
        if (!hold->object)
                return;

        object_unref(hold->object);
        target_root_free(hold->root);
        close_cleanup(&hold->fd);
        close_cleanup(&hold->debug_fd);
        *hold = (struct hold){ 0 };
}

void holds_clear(struct holds *holds)
{
        for (size_t i = 0; i < HOLDS_MAX; i++)
                holds_drop(&holds->all[i]);
        target_root_free(steal(holds->default_root));
}

void holds_expire(struct holds *holds)
{
        uint64_t now_ns = monotonic_ns();

        for (size_t i = 0; i < HOLDS_MAX; i++)
                if (holds->all[i].used_ns + KEEP_NS < now_ns)
                        holds_drop(&holds->all[i]);
}

static bool hold_open(struct holds *holds, struct hold *hold, const struct mapped_object *mapped)
{
        const struct object *object = mapped->object;

        *hold = (struct hold){ .object = object_ref(object), .fd = -1, .debug_fd = -1 };
        if (target_root_new(&hold->root, holds->priv, mapped->pid) < 0 && mapped->parent > 0)
                target_root_new(&hold->root, holds->priv, mapped->parent);

        const struct target_root *root = holds_root(holds, hold);
        if (!root)
                return false;

        hold->fd = target_open_mapped(holds->priv, root, mapped->pid,
                                      &(struct mapped_file){ .start = mapped->start,
                                                             .end = mapped->end,
                                                             .inode = object->identity.inode,
                                                             .path = object->path });
        if (hold->fd < 0)
                return false;

        /* When a container ends, its mounts go even from a root that is held. */
        if (object->identity.build_id_size > 0)
                hold->debug_fd =
                        target_open_debug_file(holds->priv, root, object->identity.build_id,
                                               object->identity.build_id_size);
        return true;
}

int holds_open_linked(const struct holds *holds, const struct hold *hold, const char *link,
                      size_t place)
{
        static const char *const places[N_LINK_PLACES][2] = { { "", "" },
                                                              { "", "/.debug" },
                                                              { "/usr/lib/debug", "" } };
        const char *object = hold->object->path;
        char path[PATH_MAX];

        if (!link[0] || strchr(link, '/'))
                return -ENOENT;
        snprintf(path, sizeof(path), "%s%.*s%s/%s", places[place][0],
                 (int)(strrchr(object, '/') - object), object, places[place][1], link);
        return target_open_debug_path(holds->priv, holds_root(holds, hold), path);
}

struct hold *holds_take(struct holds *holds, const struct mapped_object *mapped)
{
        struct hold *hold = &holds->all[0];

        for (size_t i = 1; i < HOLDS_MAX && hold->object != mapped->object; i++)
                if (holds->all[i].object == mapped->object || holds->all[i].used_ns < hold->used_ns)
                        hold = &holds->all[i];

        if (hold->object != mapped->object) {
                holds_drop(hold);
                if (!hold_open(holds, hold, mapped)) {
                        holds_drop(hold);
                        return NULL;
                }
        }
        hold->used_ns = monotonic_ns();
        return hold;
}
