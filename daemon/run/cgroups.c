#include "daemon/run/cgroups.h"

#include <event2/event.h>
#include <fcntl.h>
#include <sys/inotify.h>

#include "daemon/machine/cgroup.h"
#include "daemon/run/accumulator.h"
#include "daemon/store/tables/cgroups.h"

/* Rows are many, so they are written less often than the totals, and compressed together. */
#define STORE_EVERY_NS (10 * NS_PER_S)

enum {
        MAX_UNWRITTEN_COUNTS = 32768,
        /* Between two rescans. It bounds the cost of cgroups that come and go without pause. */
        MAX_SEARCHES = 200,
};

struct counted_cgroup {
        struct cgroup_match match;
        struct counters *counters;
        struct accumulator accumulator;
        /* It ran before its counters were on, which its next span must say. */
        bool is_late;
        struct job close_job;
        TAILQ_ENTRY(counted_cgroup) link;
        struct count totals[];
};

TAILQ_HEAD(cgroup_list, counted_cgroup);

struct cgroups {
        struct counter_set *set;
        const struct target *target;
        struct budget budget;
        int inotify_fd;
        struct event *changed;
        /* NULL until it starts. */
        struct result *result;
        bool on;
        bool is_closed;
        struct cgroup_list counted;
        /* Those that the last search had no room for. */
        size_t n_unserved;

        struct cgroup_rows interval;
        struct cgroup_interval *unwritten;
        size_t n_unwritten;
        size_t n_unwritten_counts;
        uint64_t stored_ns;

        struct job search_job, close_job;
        bool is_searching;
        unsigned n_searches;
        /* The job's: it zeroes the ids of those that have gone, and opens the new. */
        uint64_t ids[LIMIT_CGROUPS];
        size_t n_ids;
        struct cgroup_list opened;
        size_t n_left_out;
};

static void counted_free(struct counted_cgroup *cgroup)
{
        if (!cgroup)
                return;

        counters_free(cgroup->counters);
        accumulator_clear(&cgroup->accumulator);
        free(cgroup->match.path);
        free(cgroup);
}
DEFINE_CLEANUP(struct counted_cgroup, counted_free)

/* One that has gone meanwhile is left out. */
static int cgroups_open_one(struct cgroups *cgroups, int root_fd, struct cgroup_match *match,
                            struct error *err)
{
        const struct counter_set *set = cgroups->set;
        size_t n_cells = set->plan->list.n_events * cpuset_count(&set->plan->cpus);
        CLEANUP(group_set_list_clear) struct group_set_list opened = { 0 };

        CLEANUP(counted_free)
        struct counted_cgroup *cgroup =
                calloc(1, sizeof(*cgroup) + n_cells * sizeof(*cgroup->totals));
        if (!cgroup || !(cgroup->counters = counter_set_new_counters(set)) ||
            accumulator_init(&cgroup->accumulator, cgroup->totals, n_cells) < 0)
                return error_no_memory(err);

        struct counter_source *source = &cgroup->counters->source;
        source->budget = &cgroups->budget;
        source->cgroup_fd = openat(root_fd, match->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (source->cgroup_fd < 0)
                return errno == ENOENT || errno == ENODEV
                               ? 0
                               : error_set(err, ERROR_LIMIT, "%s", strerror(errno));

        int r = counters_open_cpus(cgroup->counters, &set->plan->cpus, false, &opened, err);
        if (r >= 0)
                r = counters_add_all(cgroup->counters, &opened, err);
        group_set_list_clear(&opened);
        if (r < 0)
                return cgroup_is_removed(source->cgroup_fd) ? 0 : r;

        cgroup->match = (struct cgroup_match){ steal(match->path), match->id, match->level };
        TAILQ_INSERT_TAIL(&cgroups->opened, cgroup, link);
        steal(cgroup);
        return 0;
}

/* Zeroes the ids that are not among the matches, and those of the matches that are. */
static size_t cgroups_cross_off(struct cgroups *cgroups, struct cgroup_search *search)
{
        size_t n_staying = 0;

        for (uint64_t *id = cgroups->ids; id < cgroups->ids + cgroups->n_ids; id++) {
                size_t i = 0;

                while (i < search->n_matches && search->matches[i].id != *id)
                        i++;
                if (i < search->n_matches && *id != 0) {
                        search->matches[i].id = 0;
                        n_staying++;
                } else {
                        *id = 0;
                }
        }
        return n_staying;
}

int cgroups_open(struct cgroups *cgroups, struct error *err)
{
        if (!cgroups)
                return 0;

        const struct target *target = cgroups->target;
        CLEANUP(cgroup_search_clear)
        struct cgroup_search search = { target->cgroup ?: "/", target_cgroup_levels(target),
                                        cgroups->inotify_fd };
        struct error cause = { 0 };

        int r = cgroup_search_run(&search, cgroups->set->runtime->machine->kernel, err);
        if (r < 0)
                return r;

        size_t n_counted = cgroups_cross_off(cgroups, &search);
        cgroups->n_left_out = 0;
        for (size_t i = 0; i < search.n_matches; i++) {
                if (search.matches[i].id == 0)
                        continue;
                if (r >= 0 && n_counted < target->max_cgroups &&
                    (r = cgroups_open_one(cgroups, search.root_fd, &search.matches[i], &cause)) >=
                            0)
                        n_counted++;
                else
                        cgroups->n_left_out++;
        }
        if (r >= 0 || cause.kind == ERROR_LIMIT)
                return 0;
        *err = cause;
        return r;
}

static void cgroups_read_one(struct cgroups *cgroups, struct counted_cgroup *cgroup, bool last)
{
        struct accumulator *accumulator = &cgroup->accumulator;
        struct result *result = cgroups->result;
        struct count counts[LIMIT_EVENTS];
        struct cgroup_row row = { cgroup->match.path, cgroup->match.level, counts,
                                  result->elapsed_ns + !last };
        bool has_run = cgroup->is_late;

        counters_read(cgroup->counters);
        accumulator_fold(accumulator, cgroup->counters->readings, last);
        for (size_t i = 0; i < result->n_events; i++) {
                counts[i] = result_sum(result, accumulator->interval, i);
                counts[i].quality =
                        MAX(counts[i].quality, cgroup->is_late ? QUALITY_PARTIAL : QUALITY_EXACT);
                has_run |= counts[i].value > 0 || counts[i].enabled_ns > 0;
        }

        /* Without memory for a new row, the span stays in the accumulator. */
        if (cgroup_rows_extend(&result->cgroups, &row, result->n_events) < 0)
                return;
        if (has_run && cgroup_rows_extend(&cgroups->interval, &row, result->n_events) < 0)
                cgroups->interval.n_left_out++;
        accumulator_restart(accumulator, accumulator->interval);
        cgroup->is_late = false;
}

static void counted_close(struct job *job)
{
        counted_free(CONTAINER_OF(job, struct counted_cgroup, close_job));
}

static void cgroups_retire(struct cgroups *cgroups, struct counted_cgroup *cgroup)
{
        cgroups_read_one(cgroups, cgroup, true);
        TAILQ_REMOVE(&cgroups->counted, cgroup, link);
        cgroup->close_job.work = counted_close;
        counter_set_submit(cgroups->set, &cgroup->close_job);
}

static void cgroups_switch_one(const struct cgroups *cgroups, struct counters *counters)
{
        counters->turn = cgroups->set->counters->turn;
        if (cgroups->on)
                counters_enable(counters, false);
        else
                counters_disable(counters);
}

static void cgroups_adopt(struct cgroups *cgroups)
{
        struct cgroup_rows *totals = &cgroups->result->cgroups;
        size_t max_rows = 2 * (size_t)cgroups->target->max_cgroups;
        struct counted_cgroup *cgroup;

        TAILQ_FOREACH(cgroup, &cgroups->opened, link) {
                if (cgroups->on) {
                        cgroups_switch_one(cgroups, cgroup->counters);
                        cgroup->is_late = !cgroup_is_unused(cgroup->counters->source.cgroup_fd);
                }
                cgroups_read_one(cgroups, cgroup, false);
        }
        TAILQ_CONCAT(&cgroups->counted, &cgroups->opened, link);

        cgroups->n_unserved = cgroups->n_left_out;
        totals->n_left_out = MAX(totals->n_left_out, cgroups->n_unserved);
        cgroups->interval.n_left_out = MAX(cgroups->interval.n_left_out, cgroups->n_unserved);
        cgroup_rows_limit(&cgroups->interval, max_rows);
        if (totals->n_rows > max_rows) {
                /* That makes the rows of the living the last to have been seen. */
                cgroups_read(cgroups);
                cgroup_rows_limit(totals, max_rows);
        }
        if (cgroups->changed && cgroups->n_searches < MAX_SEARCHES)
                event_add(cgroups->changed, NULL);
}

static void search_work(struct job *job)
{
        struct cgroups *cgroups = CONTAINER_OF(job, struct cgroups, search_job);
        char events[4096];

        while (read(cgroups->inotify_fd, events, sizeof(events)) > 0)
                continue;
        cgroups_open(cgroups, &(struct error){ 0 });
}

static void on_searched(struct job *job)
{
        struct cgroups *cgroups = CONTAINER_OF(job, struct cgroups, search_job);
        size_t index = 0;

        if (cgroups->is_closed || cgroups->result->ending != ENDING_NONE)
                return;

        cgroups->is_searching = false;
        TAILQ_FOREACH_SAFE(cgroup, &cgroups->counted, link)
                if (cgroups->ids[index++] == 0)
                        cgroups_retire(cgroups, cgroup);
        cgroups_adopt(cgroups);
}

/* One that lacks a CPU that the totals have is taken to be gone, and so is opened anew. */
static void cgroups_search(struct cgroups *cgroups)
{
        struct cpuset offline, vacant;
        struct counted_cgroup *cgroup;

        if (cgroups->is_searching)
                return;

        counters_vacant_cpus(cgroups->set->counters, &offline);
        cgroups->n_ids = 0;
        TAILQ_FOREACH(cgroup, &cgroups->counted, link) {
                counters_vacant_cpus(cgroup->counters, &vacant);
                cpuset_subtract(&vacant, &offline);
                cgroups->ids[cgroups->n_ids++] = cpuset_next(&vacant, 0) < 0 ? cgroup->match.id : 0;
        }

        cgroups->is_searching = true;
        cgroups->n_searches++;
        cgroups->search_job = (struct job){ .work = search_work, .done = on_searched };
        counter_set_submit(cgroups->set, &cgroups->search_job);
}

static void on_changed(int fd, short what, void *cgroups)
{
        cgroups_search(cgroups);
}

void cgroups_rescan(struct cgroups *cgroups)
{
        if (!cgroups)
                return;
        cgroups->n_searches = 0;
        cgroups_search(cgroups);
}

struct cgroups *cgroups_new(struct counter_set *set, const struct target *target)
{
        struct cgroups *cgroups = calloc(1, sizeof(*cgroups));
        size_t limit = SIZE_MAX;

        if (!cgroups)
                return NULL;

        /* The other half is left for sessions that cannot do with less. */
        for (const struct budget *budget = set->budget; budget; budget = budget->parent)
                limit = MIN(limit, budget->limit ?: SIZE_MAX);
        cgroups->budget = (struct budget){ .limit = limit / 2 + 1,
                                           .setting = "half of the limit",
                                           .parent = set->budget };
        cgroups->set = set;
        cgroups->target = target;
        TAILQ_INIT(&cgroups->counted);
        TAILQ_INIT(&cgroups->opened);
        cgroups->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (cgroups->inotify_fd >= 0)
                cgroups->changed = event_new(set->runtime->loop, cgroups->inotify_fd, EV_READ,
                                             on_changed, cgroups);
        return cgroups;
}

void cgroups_start(struct cgroups *cgroups, struct result *result)
{
        if (!cgroups)
                return;

        /* A run that has been recovered has rows already, but their counters were not kept. */
        cgroup_rows_set_partial(&result->cgroups, result->n_events);
        result->cgroups.is_known = true;
        cgroups->result = result;
        cgroups_adopt(cgroups);
}

static void close_work(struct job *job)
{
        struct cgroups *cgroups = CONTAINER_OF(job, struct cgroups, close_job);

        TAILQ_CONCAT(&cgroups->counted, &cgroups->opened, link);
        TAILQ_FOREACH_SAFE(cgroup, &cgroups->counted, link)
                counted_free(cgroup);
        close_cleanup(&cgroups->inotify_fd);
}

void cgroups_close(struct cgroups *cgroups)
{
        if (!cgroups)
                return;

        if (cgroups->changed)
                event_free(cgroups->changed);
        cgroups->is_closed = true;
        cgroups->close_job.work = close_work;
        counter_set_submit(cgroups->set, &cgroups->close_job);
}

void cgroups_free(struct cgroups *cgroups)
{
        if (!cgroups)
                return;

        cgroup_rows_clear(&cgroups->interval);
        cgroup_intervals_free(cgroups->unwritten, cgroups->n_unwritten);
        free(cgroups);
}

void cgroups_switch(struct cgroups *cgroups, bool on)
{
        if (!cgroups)
                return;

        cgroups->on = on;
        TAILQ_FOREACH_SAFE(cgroup, &cgroups->counted, link)
                cgroups_switch_one(cgroups, cgroup->counters);
}

void cgroups_next_turn(struct cgroups *cgroups)
{
        if (cgroups)
                TAILQ_FOREACH_SAFE(cgroup, &cgroups->counted, link)
                        counters_next_turn(cgroup->counters);
}

void cgroups_read(struct cgroups *cgroups)
{
        if (cgroups)
                TAILQ_FOREACH_SAFE(cgroup, &cgroups->counted, link)
                        cgroups_read_one(cgroups, cgroup, cgroups->result->ending != ENDING_NONE);
}

const struct cgroup_rows *cgroups_cut_interval(struct cgroups *cgroups, uint64_t from_ns,
                                               uint64_t end_ns)
{
        if (!cgroups || !cgroups->result)
                return NULL;

        cgroups_read(cgroups);
        struct cgroup_interval *cut = ARRAY_APPEND(cgroups->unwritten, cgroups->n_unwritten);
        if (!cut)
                return NULL;

        *cut = (struct cgroup_interval){ from_ns, end_ns, cgroups->interval };
        cut->rows.is_known = true;
        cgroups->interval = (struct cgroup_rows){ .n_left_out = cgroups->n_unserved };
        cgroups->n_unwritten_counts += (cut->rows.n_rows + 1) * cgroups->result->n_events;
        return &cut->rows;
}

void cgroups_store(struct cgroups *cgroups, bool at_once)
{
        if (!cgroups || !cgroups->result)
                return;

        const struct result *result = cgroups->result;
        if (!at_once && cgroups->n_unwritten_counts < MAX_UNWRITTEN_COUNTS &&
            result->elapsed_ns < cgroups->stored_ns + STORE_EVERY_NS)
                return;

        store_add_cgroups(cgroups->set->runtime->store, result, steal(cgroups->unwritten),
                          cgroups->n_unwritten);
        cgroups->n_unwritten = cgroups->n_unwritten_counts = 0;
        cgroups->stored_ns = result->elapsed_ns;
}
