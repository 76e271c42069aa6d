#include "daemon/priv/priv.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#include "daemon/priv/channel.h"
#include "daemon/priv/helper/helper.h"
#include "daemon/priv/process.h"

enum {
        CALL_TIMEOUT_MS = 10000,
        EXIT_TIMEOUT_MS = 1000,
};

struct priv {
        pid_t pid;
        int pidfd;
        struct priv_channel {
                pthread_mutex_t lock;
                /* The first is used with a helper, the second without. */
                struct channel channel;
                struct executor executor;
        } channels[N_CHANNELS];
};

static int priv_start_helper(struct priv *priv)
{
        int fds[N_CHANNELS];
        size_t n_fds = 0;
        int r = 0;

        while (n_fds < N_CHANNELS &&
               (r = channel_open(&priv->channels[n_fds].channel, CALL_TIMEOUT_MS)) >= 0)
                fds[n_fds++] = r;
        if (n_fds == N_CHANNELS)
                r = helper_fork(fds);
        for (size_t i = 0; i < n_fds; i++)
                close(fds[i]);
        if (r < 0)
                return r;

        priv->pid = r;
        priv->pidfd = pidfd_open(priv->pid, 0);
        return priv->pidfd < 0 ? -errno : 0;
}

static int priv_separate(struct priv *priv)
{
        uint64_t held = 0;

        int r = capabilities_get(&held);
        if (r < 0)
                return r;

        if (held & HELPER_CAPABILITIES) {
                r = capabilities_keep(held & HELPER_CAPABILITIES);
                if (r < 0)
                        return r;
                r = priv_start_helper(priv);
                if (r < 0)
                        return r;
        }
        return capabilities_keep(0);
}

/* With another namespace's /proc, one process would be checked and another measured. */
static int procfs_check(struct error *err)
{
        struct task_status self;

        if (task_read_status(&self, AT_FDCWD, "/proc/self") == 0 && self.n_ids == 1)
                return 0;
        error_hint(err, "Mount it there, as 'unshare --mount-proc' does.");
        return error_set(err, ERROR_UNSUPPORTED, "/proc does not show pmud's own pid namespace");
}

int priv_new(struct priv **ret, struct error *err)
{
        int r = procfs_check(err);
        if (r < 0)
                return r;

        CLEANUP(priv_free) struct priv *priv = calloc(1, sizeof(*priv));
        if (!priv)
                return error_no_memory(err);

        priv->pidfd = -1;
        for (enum channel_kind channel = 0; channel < N_CHANNELS; channel++) {
                pthread_mutex_init(&priv->channels[channel].lock, NULL);
                priv->channels[channel].channel.fd = -1;
                executor_init(&priv->channels[channel].executor, channel, getpid());
        }

        r = priv_separate(priv);
        if (r < 0)
                return error_set(err, ERROR_INTERNAL, "cannot hand privileges to a helper: %s",
                                 strerror(-r));

        *ret = steal(priv);
        return 0;
}

void priv_free(struct priv *priv)
{
        if (!priv)
                return;

        for (size_t i = 0; i < N_CHANNELS; i++) {
                close_cleanup(&priv->channels[i].channel.fd);
                executor_clear(&priv->channels[i].executor);
                pthread_mutex_destroy(&priv->channels[i].lock);
        }

        /* One that is stuck in the kernel is left for init to reap. */
        if (priv->pidfd >= 0) {
                pidfd_send_signal(priv->pidfd, SIGKILL, NULL, 0);
                if (pidfd_wait(priv->pidfd, EXIT_TIMEOUT_MS))
                        waitpid(priv->pid, NULL, WNOHANG);
                close(priv->pidfd);
        }
        free(priv);
}

int priv_death_fd(const struct priv *priv)
{
        return priv->pidfd;
}

pid_t priv_pid(const struct priv *priv)
{
        return priv->pid;
}

bool priv_is_alive(struct priv *priv)
{
        return priv->pid == 0 || !pidfd_wait(priv->pidfd, 0);
}

int priv_forbid_stack_copies(struct priv *priv)
{
        struct priv_request request = { .operation = OPERATION_FORBID_STACK_COPIES };

        return priv_call(priv, &(struct priv_call){ .request = &request });
}

int priv_call(struct priv *priv, const struct priv_call *call)
{
        struct priv_channel *channel = &priv->channels[operation_channel(call->request->operation)];

        pthread_mutex_lock(&channel->lock);
        int r = priv->pid ? channel_call(&channel->channel, call)
                          : executor_run(&channel->executor, call);
        pthread_mutex_unlock(&channel->lock);
        return r;
}
