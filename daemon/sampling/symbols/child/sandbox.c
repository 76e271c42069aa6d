#include "daemon/sampling/symbols/child/sandbox.h"

#include <linux/fs.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define MAX_DATA_BYTES (UINT64_C(1) << 30)

static int allow_calls(scmp_filter_ctx filter)
{
        /* None takes a path. The last two are for a sanitizer and for qsort(). */
        const int plain[] = {
                SCMP_SYS(brk),        SCMP_SYS(clock_gettime), SCMP_SYS(close),
                SCMP_SYS(exit_group), SCMP_SYS(fstat),         SCMP_SYS(futex),
                SCMP_SYS(madvise),    SCMP_SYS(mlock),         SCMP_SYS(mremap),
                SCMP_SYS(munmap),     SCMP_SYS(pread64),       SCMP_SYS(sigaltstack),
                SCMP_SYS(sysinfo),
        };
        const struct {
                int call;
                struct scmp_arg_cmp condition;
        } conditional[] = {
                { SCMP_SYS(recvmsg), SCMP_A0(SCMP_CMP_EQ, STDIN_FILENO) },
                { SCMP_SYS(writev), SCMP_A0(SCMP_CMP_EQ, STDIN_FILENO) },
                { SCMP_SYS(write), SCMP_A0(SCMP_CMP_EQ, STDERR_FILENO) },
                { SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
                { SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
                { SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FS_IOC_GETVERSION) },
        };
        int r = 0;

        for (size_t i = 0; i < ARRAY_SIZE(plain) && r == 0; i++)
                r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain[i], 0);
        for (size_t i = 0; i < ARRAY_SIZE(conditional) && r == 0; i++)
                r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, conditional[i].call, 1,
                                     conditional[i].condition);
        return r;
}

static void limit_memory(void)
{
        /* AddressSanitizer has mapped terabytes already, and can map no more under any limit. */
        extern void __asan_init(void) __attribute__((weak));

        if (!__asan_init)
                setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_DATA_BYTES, MAX_DATA_BYTES });
}

int sandbox_enter(void)
{
        close(STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        limit_memory();
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
                return -errno;

        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
        if (!filter)
                return -ENOMEM;

        int r = allow_calls(filter) ?: seccomp_load(filter);
        seccomp_release(filter);
        return r;
}

void sandbox_serve(int (*serve)(void *state), void *state)
{
        int r = sandbox_enter();

        while (r == 0)
                r = serve(state);
        if (r != -EPIPE)
                fprintf(stderr, "%s: %s. Only pmud runs this program.\n",
                        program_invocation_short_name, strerror(-r));

        /* A sanitizer's exit handlers would need what the sandbox has taken away. */
        _exit(r == -EPIPE ? EXIT_SUCCESS : EXIT_FAILURE);
}

int sandbox_receive(struct envelope *envelope, void *request, size_t size)
{
        int r = message_receive(envelope, STDIN_FILENO, (struct iovec){ request, size }, 0);

        return r < 0 ? r : envelope->size == size && *(uint32_t *)request == size ? 0 : -EPROTO;
}

int sandbox_reply(void *reply, size_t size, void *rest, size_t rest_size)
{
        const struct iovec parts[] = { { reply, size }, { rest, rest_size } };

        return writev(STDIN_FILENO, parts, ARRAY_SIZE(parts)) < 0 ? -errno : 0;
}
