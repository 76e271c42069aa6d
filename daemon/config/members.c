#include "daemon/config/quantity.h"

#include <grp.h>
#include <pwd.h>

enum {
        /* A group's entry holds the names of all its members. */
        MAX_ENTRY_BYTES = 16 << 20
};

/* -ENOENT if there is no such name. */
static int look_up(const char *name, bool is_group, uint32_t *ret)
{
        int error = ERANGE;

        for (size_t size = 4096; error == ERANGE && size <= MAX_ENTRY_BYTES; size *= 4) {
                CLEANUP(free) char *room = malloc(size);
                struct passwd user, *found_user = NULL;
                struct group group, *found_group = NULL;

                if (!room)
                        return -ENOMEM;
                error = is_group ? getgrnam_r(name, &group, room, size, &found_group)
                                 : getpwnam_r(name, &user, room, size, &found_user);
                if (found_group || found_user) {
                        *ret = is_group ? group.gr_gid : user.pw_uid;
                        return 0;
                }
        }
        return error == 0 || error == ESRCH ? -ENOENT : -error;
}

static int append(struct members *members, bool is_group, uint32_t id, struct error *err)
{
        uint32_t *slot = is_group ? ARRAY_APPEND(members->gids, members->n_gids)
                                  : ARRAY_APPEND(members->uids, members->n_uids);
        if (!slot)
                return error_no_memory(err);

        *slot = id;
        return 0;
}

static int add_one(struct members *members, const char *word, struct error *err)
{
        bool is_group = *word == '@';
        const char *name = word + is_group;
        const char *noun = is_group ? "group" : "user";
        uint64_t number;
        uint32_t id;

        if (number_parse(name, &number) == 0 && number < UINT32_MAX)
                return append(members, is_group, (uint32_t)number, err);

        int r = look_up(name, is_group, &id);
        if (r == 0)
                return append(members, is_group, id, err);
        if (r != -ENOENT) {
                error_hint(err, "Check the name service, or give the number instead.");
                return error_set(err, ERROR_INTERNAL, "cannot look up the %s '%.100s': %s", noun,
                                 name, strerror(-r));
        }
        if (string_equal(word, DEFAULT_USERS) || string_equal(word, DEFAULT_OPERATORS))
                return 0;

        error_hint(err, "List user names, uids and @groups. Names keep their letter case.");
        return error_set(err, ERROR_NOT_FOUND, "there is no %s '%.100s'", noun, name);
}

int members_parse(void *members, const char *key, const char *text, struct error *err)
{
        CLEANUP(free) char *words = strdup(text);
        if (!words)
                return error_no_memory(err);

        for (char *rest = words, *word; (word = strtok_r(rest, " ,", &rest));) {
                int r = add_one(members, word, err);
                if (r < 0)
                        return r;
        }
        return 0;
}
