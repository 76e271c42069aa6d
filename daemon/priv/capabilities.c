#include "daemon/priv/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

int capabilities_get(uint64_t *ret)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

        if (syscall(SYS_capget, &header, data) < 0)
                return -errno;
        *ret = (uint64_t)data[1].permitted << 32 | data[0].permitted;
        return 0;
}

/* Emptying the inheritable set empties the ambient one too. */
static int capabilities_set(uint64_t set)
{
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {
                { .effective = (uint32_t)set, .permitted = (uint32_t)set },
                { .effective = (uint32_t)(set >> 32), .permitted = (uint32_t)(set >> 32) },
        };

        return syscall(SYS_capset, &header, data) < 0 ? -errno : 0;
}

static int bounding_set_clear(uint64_t held)
{
        int r = capabilities_set(held);
        if (r < 0)
                return r;

        for (unsigned long number = 0; prctl(PR_CAPBSET_READ, number, 0UL, 0UL, 0UL) >= 0; number++)
                if (prctl(PR_CAPBSET_DROP, number, 0UL, 0UL, 0UL) < 0)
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
