#include "daemon/sampling/capture/waits.h"

#include <fcntl.h>

#include "daemon/sampling/capture/thread_list.h"

/* Waits are pooled with those of their own magnitude. The longest are each worth a sample. */
#define FIRST_POOL_NS UINT64_C(64000)
#define MAX_POOLED_WAIT_NS (100 * NS_PER_MS)
/* Without a clock, time on a CPU has no sample to wait for. More of it would blur a short span. */
#define MAX_CLOCKLESS_NS (10 * NS_PER_MS)

enum {
        POOL_GROWTH = 4,
        N_MAGNITUDES = 7,
        /* First those of blocked waits, then those of preempted ones. */
        N_POOLS = 2 * N_MAGNITUDES,
        MAX_KEPT_FRAMES = 1 << 22,
        MIN_FORGOTTEN = 1024,
};

_Static_assert(POOL_GROWTH == 4 &&
                       FIRST_POOL_NS << 2 * (N_MAGNITUDES - 1) >= 2 * MAX_POOLED_WAIT_NS,
               "the last pool takes the longest wait, blurred");

struct kept_stack {
        /* NULL if there is none, and then the end says why. */
        struct ring_frame *frames;
        uint32_t n_frames;
        enum stack_end end;
        /* Taking it woke pmud, which may have made the wait long. So it stands for no other. */
        bool is_disturbed;
};

struct pool {
        /* The time of waits without a stack that no sample has yet. */
        uint64_t owed_ns;
        /* When the last sampled wait ended, and its stack. */
        uint64_t paid_ns;
        struct kept_stack stack;
};

struct waiter {
        uint64_t tid;
        pid_t pid;
        int cpu;
        /* That of its last stack, or of its parent's. */
        uint64_t cgroup;
        /* THREAD_UNKNOWN before an awaited exec, and after the exit. */
        enum thread_state state;
        bool has_exited;
        /* No record bears its state out: it was read from /proc, or records have been lost. */
        bool is_doubtful;
        /* Since its last record, a ring has been nearly full, or has lost records. */
        bool may_have_lost;
        /* It was not seen to begin, so it may be one whose exit has been forgotten. */
        bool is_stranger;
        /* The time before this is in a sample, in a pool or in ran_ns. */
        uint64_t since_ns;
        /* Time on a CPU that no sample has yet, and when one last took it. */
        uint64_t ran_ns;
        uint64_t ran_paid_ns;
        /* Of its wait, or of the one that is about to begin. */
        struct kept_stack stack;
        /* N_POOLS, or NULL until it first needs one. */
        struct pool *pools;
};

struct waits {
        struct thread_list thread_list;
        waits_writer *write;
        void *context;
        uint64_t start_ns;
        struct table waiters;
        size_t n_exited;
        size_t n_kept_frames;
        bool has_clock;
        uint32_t dither;
};

static struct waiter *waiter_at(const struct waits *waits, size_t index)
{
        return TABLE_AT(&waits->waiters, struct waiter, index);
}

static void drop_stack(struct waits *waits, struct kept_stack *stack, enum stack_end why)
{
        waits->n_kept_frames -= stack->n_frames;
        free(stack->frames);
        *stack = (struct kept_stack){ .end = why };
}

static void retire(struct waits *waits, struct waiter *waiter)
{
        drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
        for (size_t i = 0; waiter->pools && i < N_POOLS; i++)
                drop_stack(waits, &waiter->pools[i].stack, STACK_END_NOT_TAKEN);
        free(waiter->pools);
        waits->n_exited += !waiter->has_exited;
        *waiter = (struct waiter){ waiter->tid, .has_exited = true };
}

/* NULL unless it lives. */
static struct waiter *find(const struct waits *waits, pid_t tid)
{
        int index = table_find(&waits->waiters, &(uint64_t){ (uint64_t)tid });

        return index < 0 || waiter_at(waits, index)->has_exited ? NULL : waiter_at(waits, index);
}

/* Replaces any other with that tid. NULL without room. */
static struct waiter *add(struct waits *waits, pid_t pid, pid_t tid, enum thread_state state,
                          uint64_t since_ns)
{
        int index = table_intern(&waits->waiters, &(uint64_t){ (uint64_t)tid });
        if (index < 0)
                return NULL;

        struct waiter *waiter = waiter_at(waits, index);
        retire(waits, waiter);
        waits->n_exited--;
        waiter->has_exited = false;
        waiter->pid = pid;
        waiter->cpu = waits->thread_list.cpu;
        waiter->state = state;
        waiter->since_ns = waiter->ran_paid_ns = since_ns;
        return waiter;
}

static void add_present(struct waits *waits, pid_t tid)
{
        struct task_status status;
        struct task_stat stat;

        if (waits->thread_list.attrs->members[0].attr.enable_on_exec) {
                add(waits, tid, tid, THREAD_UNKNOWN, waits->start_ns);
                return;
        }
        if (task_read_status(&status, AT_FDCWD, "/proc/%d", tid) < 0 ||
            task_read_stat(&stat, AT_FDCWD, "/proc/%d/task/%d", tid, tid) < 0 || stat.is_dead)
                return;

        struct waiter *waiter =
                add(waits, status.pid, tid, stat.is_runnable ? THREAD_RUNNING : THREAD_BLOCKED,
                    waits->start_ns);
        if (waiter) {
                waiter->is_doubtful = true;
                waiter->stack.end = STACK_END_BEFORE_START;
        }
}

struct waits *waits_new(struct rings *rings, const struct event_request *request, uint64_t start_ns,
                        waits_writer *write, void *context)
{
        struct waits *waits = malloc(sizeof(*waits));
        if (!waits)
                return NULL;

        *waits = (struct waits){ .write = write,
                                 .context = context,
                                 .start_ns = start_ns,
                                 .waiters = TABLE_OF(struct waiter, sizeof(uint64_t),
                                                     2 * SPACES_MAX_THREADS) };
        if (thread_list_read(&waits->thread_list, rings, request) < 0) {
                waits_free(waits);
                return NULL;
        }
        for (size_t i = 0; i < waits->thread_list.n_tids; i++)
                add_present(waits, waits->thread_list.tids[i]);
        return waits;
}

void waits_free(struct waits *waits)
{
        if (!waits)
                return;

        for (size_t i = 0; i < waits->waiters.n_entries; i++)
                retire(waits, waiter_at(waits, i));
        table_clear(&waits->waiters);
        free(waits->thread_list.tids);
        free(waits);
}

static void write_sample(const struct waits *waits, struct waiter *waiter, struct sample sample,
                         const struct kept_stack *stack, uint64_t now_ns)
{
        struct sample_origin origin = { waits->thread_list.attrs, waiter->cpu, waiter->pid,
                                        (pid_t)waiter->tid,       now_ns,      waiter->cgroup };

        sample.stack_end = stack->end;
        if (sample.period > 0 || sample.weight > 0)
                waits->write(waits->context, &sample, &origin, stack->frames, stack->n_frames);
        waiter->cgroup = origin.cgroup;
}

/* Gives the time since the last call, which the caller must account for. */
static uint64_t advance(struct waiter *waiter, uint64_t now_ns)
{
        uint64_t elapsed_ns = now_ns - MIN(waiter->since_ns, now_ns);

        waiter->since_ns += elapsed_ns;
        return elapsed_ns;
}

/*
 * NULL if it is not pooled. Else also gives a length that no wait in that pool reaches.
 *
 * A wait with a stack lasts a little longer than one without. So that no bound parts the two, each
 * counts as one to two times its length.
 */
static struct pool *find_pool(struct waits *waits, struct waiter *waiter, uint64_t waited_ns,
                              uint64_t *ret_bound_ns)
{
        if (waited_ns >= MAX_POOLED_WAIT_NS ||
            (!waiter->pools && !(waiter->pools = calloc(N_POOLS, sizeof(*waiter->pools)))))
                return NULL;

        waits->dither = waits->dither * 1664525 + 1013904223;
        uint64_t blurred_ns = waited_ns + (waited_ns * waits->dither >> 32);
        struct pool *pool = &waiter->pools[waiter->state == THREAD_PREEMPTED ? N_MAGNITUDES : 0];

        for (*ret_bound_ns = FIRST_POOL_NS; blurred_ns >= *ret_bound_ns; pool++)
                *ret_bound_ns *= POOL_GROWTH;
        return pool;
}

static void end_wait(struct waits *waits, struct waiter *waiter, uint64_t now_ns)
{
        struct sample sample = { .period = advance(waiter, now_ns), .state = waiter->state };
        uint64_t bound_ns;
        struct pool *pool = waiter->stack.is_disturbed
                                    ? NULL
                                    : find_pool(waits, waiter, sample.period, &bound_ns);

        if (pool && waiter->stack.frames) {
                /* Anything but a strict proportion would favour the short waits or the long. */
                sample.spread = scale_saturating(pool->owed_ns, sample.period, bound_ns);
                pool->owed_ns -= sample.spread;
                sample.period += sample.spread;
                write_sample(waits, waiter, sample, &waiter->stack, now_ns);

                drop_stack(waits, &pool->stack, STACK_END_NOT_TAKEN);
                pool->stack = waiter->stack;
                pool->paid_ns = now_ns;
                waiter->stack = (struct kept_stack){ 0 };
        } else if (pool && waiter->stack.end == STACK_END_NOT_TAKEN) {
                pool->paid_ns = pool->owed_ns > 0 ? pool->paid_ns : now_ns;
                pool->owed_ns += sample.period;
        } else {
                write_sample(waits, waiter, sample, &waiter->stack, now_ns);
        }
        drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
}

static void write_running(struct waits *waits, struct waiter *waiter, uint64_t now_ns)
{
        write_sample(waits, waiter,
                     (struct sample){ .weight = waiter->ran_ns, .state = THREAD_RUNNING },
                     &(struct kept_stack){ .end = STACK_END_NOT_TAKEN }, now_ns);
        waiter->ran_ns = 0;
        waiter->ran_paid_ns = now_ns;
}

/* Writes the time that has been held since before due_ns. A wait that goes on is cut there. */
static void settle(struct waits *waits, struct waiter *waiter, uint64_t now_ns, uint64_t due_ns)
{
        if (waiter->state == THREAD_RUNNING && waiter->ran_paid_ns <= due_ns)
                waiter->ran_ns += advance(waiter, now_ns);
        else if (state_is_waiting(waiter->state) && waiter->since_ns <= due_ns)
                write_sample(waits, waiter,
                             (struct sample){ .period = advance(waiter, now_ns),
                                              .state = waiter->state },
                             &waiter->stack, now_ns);

        if (waiter->ran_paid_ns <= due_ns)
                write_running(waits, waiter, now_ns);

        for (size_t i = 0; waiter->pools && i < N_POOLS; i++) {
                struct pool *pool = &waiter->pools[i];

                if (pool->paid_ns > due_ns)
                        continue;
                write_sample(waits, waiter,
                             (struct sample){ .period = pool->owed_ns,
                                              .spread = pool->owed_ns,
                                              .state = i < N_MAGNITUDES ? THREAD_BLOCKED
                                                                        : THREAD_PREEMPTED },
                             &pool->stack, now_ns);
                drop_stack(waits, &pool->stack, STACK_END_NOT_TAKEN);
                pool->owed_ns = 0;
        }
}

/* For a thread that is seen on a CPU. If it was thought to wait, the end of that was lost. */
static void note_running(struct waiter *waiter, uint64_t now_ns)
{
        if (waiter->stack.end == STACK_END_BEFORE_START)
                waiter->stack.end = STACK_END_NOT_TAKEN;
        else if (waiter->state != THREAD_RUNNING)
                advance(waiter, now_ns);
        waiter->state = THREAD_RUNNING;
        waiter->is_doubtful = waiter->may_have_lost = false;
        waiter->ran_ns += advance(waiter, now_ns);
}

static void switch_in(struct waits *waits, struct waiter *waiter, uint64_t now_ns)
{
        /* /proc does not tell a thread that runs from one that is ready to. */
        if (waiter->state == THREAD_RUNNING && waiter->stack.end == STACK_END_BEFORE_START)
                waiter->state = THREAD_PREEMPTED;
        /* Its stack tells when it left, though the record of that is missing. */
        if (waiter->state == THREAD_RUNNING && waiter->stack.frames)
                waiter->state = THREAD_BLOCKED;
        if (state_is_waiting(waiter->state))
                end_wait(waits, waiter, now_ns);

        advance(waiter, now_ns);
        drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
        waiter->state = THREAD_RUNNING;
        waiter->is_doubtful = waiter->may_have_lost = false;
}

static void switch_out(struct waiter *waiter, const struct ring_record *record)
{
        note_running(waiter, record->time_ns);
        if (!waiter->stack.frames)
                waiter->stack.end = STACK_END_NOT_TAKEN;
        waiter->state = record->kind == RING_PREEMPTION ? THREAD_PREEMPTED : THREAD_BLOCKED;
}

/* One that is not known has joined the target just now, or is on its way out. */
static struct waiter *find_or_add(struct waits *waits, const struct ring_record *record)
{
        int index = table_find(&waits->waiters, &(uint64_t){ (uint64_t)record->tid });

        if (index >= 0)
                return waiter_at(waits, index)->has_exited ? NULL : waiter_at(waits, index);
        if (record->tid <= 0 || record->pid <= 0)
                return NULL;

        struct waiter *waiter = add(waits, record->pid, record->tid, THREAD_RUNNING,
                                    MAX(record->time_ns, waits->start_ns));
        if (waiter)
                waiter->is_stranger = true;
        return waiter;
}

static void take_fork(struct waits *waits, const struct ring_record *record)
{
        const struct waiter *parent = find(waits, record->parent_tid);
        uint64_t cgroup = parent ? parent->cgroup : 0;
        struct waiter *child = NULL;

        if (parent && parent->state != THREAD_UNKNOWN &&
            thread_list_takes_child(&waits->thread_list, parent->pid == record->pid))
                child = add(waits, record->pid, record->tid, THREAD_PREEMPTED,
                            MAX(record->time_ns, waits->start_ns));
        if (child) {
                child->stack.end = STACK_END_NOT_YET_RUN;
                child->cgroup = cgroup;
        }
}

/* What it holds belongs to the program that ends. A thread that execs takes the main one's id. */
static void take_exec(struct waits *waits, const struct ring_record *record)
{
        struct waiter *waiter = find(waits, record->tid);
        bool changes_id =
                !waiter && table_find(&waits->waiters, &(uint64_t){ (uint64_t)record->tid }) >= 0;

        for (size_t i = 0; changes_id && !waiter && i < waits->waiters.n_entries; i++)
                if (waiter_at(waits, i)->pid == record->pid)
                        waiter = waiter_at(waits, i);
        if (!waiter)
                return;

        note_running(waiter, record->time_ns);
        settle(waits, waiter, record->time_ns, UINT64_MAX);
        if (changes_id) {
                retire(waits, waiter);
                add(waits, record->pid, record->tid, THREAD_RUNNING, record->time_ns);
        }
}

void waits_take_record(struct waits *waits, const struct ring_record *record,
                       const struct stream *stream)
{
        struct waiter *waiter;

        if (record->kind == RING_LOST) {
                for (size_t i = 0; i < waits->waiters.n_entries; i++) {
                        waiter = waiter_at(waits, i);
                        waiter->is_doubtful = waiter->may_have_lost = true;
                }
        } else if (record->kind == RING_FORK) {
                take_fork(waits, record);
        } else if (record->kind == RING_EXEC) {
                take_exec(waits, record);
        } else if (record->kind == RING_EXIT && (waiter = find(waits, record->tid))) {
                if (waiter->state != THREAD_UNKNOWN)
                        note_running(waiter, record->time_ns);
                settle(waits, waiter, record->time_ns, UINT64_MAX);
                retire(waits, waiter);
        } else if (stream && ring_record_is_switch(record) &&
                   (waiter = find_or_add(waits, record))) {
                if (record->kind == RING_SWITCH_IN)
                        switch_in(waits, waiter, record->time_ns);
                else
                        switch_out(waiter, record);
                waiter->cpu = stream->cpu;
                if (!waits->has_clock && waiter->ran_ns >= MAX_CLOCKLESS_NS)
                        write_running(waits, waiter, record->time_ns);
        }
}

void waits_take_stack(struct waits *waits, const struct ring_record *record, uint64_t cgroup,
                      const struct stack *stack, enum stack_end end)
{
        struct waiter *waiter = find(waits, record->tid);
        if (!waiter || waiter->state == THREAD_UNKNOWN || record->time_ns < waits->start_ns)
                return;

        note_running(waiter, record->time_ns);
        waiter->is_doubtful = true;
        waiter->cgroup = cgroup;
        drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
        if (waits->n_kept_frames + stack->n_frames > MAX_KEPT_FRAMES)
                return;

        struct ring_frame *frames = malloc(stack->n_frames * sizeof(*frames));
        if (!frames)
                return;
        memcpy(frames, stack->frames, stack->n_frames * sizeof(*frames));
        waiter->stack = (struct kept_stack){ frames, (uint32_t)stack->n_frames, end,
                                             record->sample.woke_reader };
        waits->n_kept_frames += stack->n_frames;
}

uint64_t waits_take_running(struct waits *waits, const struct ring_record *record)
{
        struct waiter *waiter = find(waits, record->tid);

        waits->has_clock = true;
        if (!waiter || waiter->state == THREAD_UNKNOWN)
                return 0;

        /* A PMU may also interrupt in the middle of a switch. */
        if (waiter->state == THREAD_RUNNING || waiter->is_doubtful)
                note_running(waiter, record->time_ns);

        uint64_t ran_ns = waiter->ran_ns;
        waiter->ran_ns = 0;
        waiter->ran_paid_ns = record->time_ns;
        return ran_ns;
}

/* So that a lost record does not become an hour's wait. The time in doubt is given to nothing. */
static void verify(struct waits *waits, struct waiter *waiter, uint64_t now_ns)
{
        struct task_stat stat;

        if (task_read_stat(&stat, AT_FDCWD, "/proc/%d/task/%d", waiter->pid, (pid_t)waiter->tid) <
                    0 ||
            stat.is_dead || !thread_list_has(&waits->thread_list, (pid_t)waiter->tid)) {
                waiter->state = THREAD_UNKNOWN;
                settle(waits, waiter, now_ns, UINT64_MAX);
                drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
        } else if (waiter->is_doubtful && stat.is_runnable == (waiter->state == THREAD_BLOCKED)) {
                advance(waiter, now_ns);
                drop_stack(waits, &waiter->stack, STACK_END_NOT_TAKEN);
                waiter->state = stat.is_runnable ? THREAD_RUNNING : THREAD_BLOCKED;
        }
        waiter->is_doubtful = waiter->may_have_lost = false;
        waiter->is_stranger = false;
}

static void forget_exited(struct waits *waits)
{
        struct table kept = TABLE_OF(struct waiter, sizeof(uint64_t), waits->waiters.max_entries);

        for (size_t i = 0; i < waits->waiters.n_entries; i++) {
                struct waiter *waiter = waiter_at(waits, i);
                int index = waiter->has_exited ? -ENOENT : table_intern(&kept, &waiter->tid);

                if (index >= 0)
                        *TABLE_AT(&kept, struct waiter, index) = *waiter;
                else
                        retire(waits, waiter);
        }
        table_clear(&waits->waiters);
        waits->waiters = kept;
        waits->n_exited = 0;
}

void waits_flush(struct waits *waits, uint64_t now_ns, bool is_end)
{
        uint64_t due_ns = is_end ? UINT64_MAX : now_ns - MIN(WAIT_PIECE_NS, now_ns);

        waits->thread_list.is_stale = true;
        for (size_t i = 0; i < waits->waiters.n_entries; i++) {
                struct waiter *waiter = waiter_at(waits, i);
                bool is_silent = waiter->state != THREAD_UNKNOWN && !waiter->has_exited &&
                                 (is_end ? waiter->may_have_lost : waiter->since_ns <= due_ns);

                if (is_silent && (waiter->is_doubtful || waiter->is_stranger ||
                                  !thread_list_has(&waits->thread_list, (pid_t)waiter->tid)))
                        verify(waits, waiter, now_ns);
                if (!waiter->has_exited)
                        settle(waits, waiter, now_ns, due_ns);
        }
        if (waits->n_exited > MAX(waits->waiters.n_entries / 2, MIN_FORGOTTEN))
                forget_exited(waits);
}
