#include "daemon/base/systemd.h"

#include <dlfcn.h>

bool systemd_is_present(void)
{
        return getenv("NOTIFY_SOCKET") || getenv("LISTEN_FDS") || getenv("JOURNAL_STREAM");
}

void *systemd_find(const char *name)
{
        void *function = dlsym(RTLD_DEFAULT, name);

        if (!function && systemd_is_present() && dlopen("libsystemd.so.0", RTLD_NOW | RTLD_GLOBAL))
                function = dlsym(RTLD_DEFAULT, name);
        return function;
}
