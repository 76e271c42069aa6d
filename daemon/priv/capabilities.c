#include "daemon/priv/capabilities.h"

#include <sys/capability.h>
#include <sys/prctl.h>

DEFINE_CLEANUP(*(cap_t)NULL, cap_free)

int capabilities_get(uint64_t *ret)
{
        CLEANUP(cap_free) cap_t sets = cap_get_proc();
        if (!sets)
                return -errno;

        *ret = 0;
        for (cap_value_t number = 0; number < cap_max_bits(); number++) {
                cap_flag_value_t value;

                if (cap_get_flag(sets, number, CAP_PERMITTED, &value) == 0 && value == CAP_SET)
                        *ret |= CAPABILITY(number);
        }
        return 0;
}

/* Emptying the inheritable set empties the ambient one too. */
static int capabilities_set(uint64_t set)
{
        CLEANUP(cap_free) cap_t sets = cap_init();
        if (!sets)
                return -errno;

        for (cap_value_t number = 0; number < cap_max_bits(); number++) {
                cap_flag_value_t value = set & CAPABILITY(number) ? CAP_SET : CAP_CLEAR;

                if (cap_set_flag(sets, CAP_PERMITTED, 1, &number, value) < 0 ||
                    cap_set_flag(sets, CAP_EFFECTIVE, 1, &number, value) < 0)
                        return -errno;
        }
        return cap_set_proc(sets) < 0 ? -errno : 0;
}

static int bounding_set_clear(uint64_t held)
{
        int r = capabilities_set(held);
        if (r < 0)
                return r;

        for (cap_value_t number = 0; number < cap_max_bits(); number++)
                if (cap_drop_bound(number) < 0)
                        return -errno;
        return 0;
}

int capabilities_keep(uint64_t set)
{
        uint64_t held = 0;

        if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
                return -errno;

        int r = capabilities_get(&held);
        if (r < 0 || held == 0)
                return r;

        /* Without CAP_SETPCAP the bounding set stays, and no_new_privs keeps it out of reach. */
        if (held & CAPABILITY(CAP_SETPCAP)) {
                r = bounding_set_clear(held);
                if (r < 0)
                        return r;
        }
        return capabilities_set(set);
}
