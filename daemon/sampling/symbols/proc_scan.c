#include "daemon/sampling/symbols/proc_scan.h"

#include <fcntl.h>

#include "daemon/priv/procfs.h"
#include "daemon/priv/target.h"

enum {
        MAX_MAPS_BYTES = 16 << 20
};

static int64_t ticks_to_wall_us(uint64_t ticks_since_boot)
{
        uint64_t since_boot_ns =
                scale_saturating(ticks_since_boot, NS_PER_S, (uint64_t)sysconf(_SC_CLK_TCK));

        return wall_clock_us() - (int64_t)(clock_ns(CLOCK_BOOTTIME) - since_boot_ns) / 1000;
}

/* Adds all but the main thread, and says whether any of those is running. */
static bool scan_threads(struct spaces *spaces, struct space *space)
{
        CLEANUP(free) int *tids = NULL;
        size_t n_tids = 0;
        bool is_running = false;

        if (procfs_list(&tids, &n_tids, AT_FDCWD, "/proc/%d/task", space->pid) < 0)
                return false;

        for (size_t i = 0; i < n_tids; i++) {
                struct task_stat stat;

                if (tids[i] == space->pid ||
                    task_read_stat(&stat, AT_FDCWD, "/proc/%d/task/%d", space->pid, tids[i]) < 0)
                        continue;
                spaces_add_thread(spaces, space, tids[i], stat.name);
                is_running |= stat.is_runnable;
        }
        return is_running;
}

/* Its objects last until the next record is applied. */
static struct space copy_known_mappings(struct spaces *spaces, pid_t pid)
{
        const struct thread *known = spaces_find_thread(spaces, pid, pid);
        size_t n = known ? known->space->n_mappings : 0;
        struct mapping *copy = n > 0 ? calloc(n, sizeof(*copy)) : NULL;

        if (!copy)
                return (struct space){ 0 };
        return (struct space){ .mappings = memcpy(copy, known->space->mappings, n * sizeof(*copy)),
                               .n_mappings = n };
}

/* Gives its space if it is running. */
static const struct space *scan_process(struct spaces *spaces, struct priv *priv, pid_t pid)
{
        CLEANUP(buffer_clear) struct buffer text = { 0 };
        struct task_stat stat;

        if (task_read_stat(&stat, AT_FDCWD, "/proc/%d/task/%d", pid, pid) < 0) {
                spaces_add_process(spaces, pid, "");
                /* No record will tell of its exit. */
                spaces_apply(spaces, &(struct ring_record){ .kind = RING_EXIT,
                                                            .time_ns = monotonic_ns(),
                                                            .pid = pid,
                                                            .tid = pid });
                return NULL;
        }

        const struct space before = copy_known_mappings(spaces, pid);
        CLEANUP(free) struct mapping *copy = before.mappings;
        struct space *space = spaces_add_process(spaces, pid, stat.name);
        if (!space)
                return NULL;
        space->parent = stat.parent;
        space->born_us = ticks_to_wall_us(stat.start_ticks);

        bool is_running = scan_threads(spaces, space) || stat.is_runnable;
        CLEANUP(close) int fd = target_open_maps(priv, pid);
        if (fd >= 0 && buffer_add_file(&text, fd, MAX_MAPS_BYTES) == 0)
                spaces_add_maps(spaces, space, text.data);
        space_date_mappings(space, &before, monotonic_ns());
        return is_running ? space : NULL;
}

const struct thread *proc_scan_find_thread(struct spaces *spaces, struct priv *priv, pid_t pid,
                                           pid_t tid)
{
        if (pid <= 0)
                return NULL;

        const struct thread *thread = spaces_find_thread(spaces, pid, tid);
        if (thread ? thread->space->doubted_ns == 0 : spaces->n_threads >= SPACES_MAX_THREADS)
                return thread;

        scan_process(spaces, priv, pid);
        thread = spaces_find_thread(spaces, pid, tid);
        return thread && thread->space->doubted_ns == 0 ? thread : NULL;
}

void proc_scan_all(struct spaces *spaces, struct priv *priv,
                   void (*on_running)(void *context, const struct space *space), void *context)
{
        CLEANUP(free) int *pids = NULL;
        size_t n_pids = 0;

        if (procfs_list(&pids, &n_pids, AT_FDCWD, "/proc") < 0)
                return;
        for (size_t i = 0; i < n_pids; i++) {
                const struct space *running = scan_process(spaces, priv, pids[i]);

                if (running)
                        on_running(context, running);
        }
}
