/* A kernel that is only looked at: it opens no event, and its /sys may be a copy. */
#pragma once

#include "daemon/machine/kernel.h"

/* Only event_open and file_open are set. */
struct offline_kernel {
        struct kernel kernel;
        const char *sysfs;
};

/* sysfs stands for /sys. If it does not list the CPUs, there is one. */
struct offline_kernel offline_kernel_at(const char *sysfs);
