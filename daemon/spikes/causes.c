#include "daemon/spikes/causes.h"

#define MIN_SHARE 0.03

enum {
        MAX_CAUSES = 1 << 17,
        MAX_TEXT_BYTES = 16 << 20,
};

void causes_init(struct causes *causes)
{
        *causes = (struct causes){ TABLE_OF(struct cause, sizeof(struct cause_key), MAX_CAUSES) };
}

void causes_clear(struct causes *causes)
{
        table_clear(&causes->all);
        texts_clear(&causes->texts);
}

static bool is_in_kernel(const struct dictionary *dictionary, uint32_t node)
{
        uint64_t object = dictionary_mapping(dictionary, dictionary_node(dictionary, node))->object;

        return object == OBJECT_KERNEL || object == OBJECT_WITHHELD;
}

static bool is_library(const char *object)
{
        return strstr(strrchr(object, '/') ?: object, ".so") || string_equal(object, "[vdso]");
}

/* Every context switch is in the scheduler, and many faults are in memset(). That tells nobody why.
 */
static void find_function(struct cause_key *key, const struct segment_view *segment,
                          const struct sample *sample)
{
        const struct dictionary *dictionary = segment->dictionary;
        uint32_t node = sample->node;

        while (node > 0 && is_in_kernel(dictionary, node))
                node = dictionary_node(dictionary, node)->caller;

        struct frame frame = segment_describe(segment, node ?: sample->node, sample->time_ns);
        key->function = frame.symbol;
        key->object = frame.object;
        if (node == 0 || !is_library(frame.object))
                return;

        while (!key->caller && (node = dictionary_node(dictionary, node)->caller) > 0) {
                frame = segment_describe(segment, node, sample->time_ns);
                if (!string_equal(frame.object, key->object))
                        key->caller = frame.symbol;
        }
}

static int add_to(struct causes *causes, struct cause_key key, enum side side,
                  const struct sample *sample, int32_t pid)
{
        const char **texts[] = { &key.cgroup, &key.process, &key.function, &key.object,
                                 &key.caller };

        if (causes->all.n_entries == MAX_CAUSES || causes->texts.n_bytes > MAX_TEXT_BYTES) {
                causes->has_omitted = true;
                return 0;
        }
        for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
                *texts[i] = texts_intern(&causes->texts, *texts[i]);

        int number = table_intern(&causes->all, &key);
        if (number < 0 || causes->texts.failed)
                return -ENOMEM;

        struct cause *cause = TABLE_AT(&causes->all, struct cause, number);
        bool is_first = cause->n_samples[SIDE_BEFORE] + cause->n_samples[SIDE_DURING] == 0;

        cause->pid = is_first || cause->pid == pid ? pid : -1;
        cause->periods[side] += (double)sample->period;
        cause->n_samples[side]++;
        return 0;
}

int causes_add(struct causes *causes, enum side side, const struct segment_view *segment,
               const struct sample *sample)
{
        const struct dictionary *dictionary = segment->dictionary;
        const struct task *task = TABLE_AT(&dictionary->tasks, struct task, sample->task);
        uint32_t event = TABLE_AT(&dictionary->samplers, struct sampler, sample->sampler)->event;
        const char *cgroup = names_find_cgroup(segment->names, task->cgroup);
        const char *process = task->process[0] ? task->process : NULL;
        struct cause_key keys[] = {
                { event, CAUSE_CGROUP, cgroup },
                { event, CAUSE_PROCESS, cgroup, process },
                { event, CAUSE_FUNCTION, NULL, process },
        };
        int r = 0;

        find_function(&keys[CAUSE_FUNCTION], segment, sample);
        causes->totals[event].periods[side] += (double)sample->period;
        causes->totals[event].n_samples[side]++;
        for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(keys); i++)
                r = add_to(causes, keys[i], side, sample, task->pid);
        return r;
}

size_t causes_rank(const struct causes *causes, size_t event, enum cause_kind kind,
                   const struct movement *movement, struct cause *ret, size_t capacity)
{
        const double *totals = causes->totals[event].periods, *rates = movement->rates;
        size_t n = 0;

        for (uint32_t i = 0; i < causes->all.n_entries; i++) {
                struct cause cause = *TABLE_AT(&causes->all, struct cause, i);

                if (cause.key.event != event || cause.key.kind != kind)
                        continue;
                for (size_t side = 0; side < N_SIDES; side++)
                        cause.rates[side] =
                                totals[side] > 0 ? rates[side] * cause.periods[side] / totals[side]
                                                 : 0;
                cause.share = (cause.rates[SIDE_DURING] - cause.rates[SIDE_BEFORE]) /
                              (rates[SIDE_DURING] - rates[SIDE_BEFORE]);
                if (cause.share < MIN_SHARE || (n == capacity && cause.share <= ret[n - 1].share))
                        continue;

                size_t at = n < capacity ? n++ : n - 1;
                for (; at > 0 && ret[at - 1].share < cause.share; at--)
                        ret[at] = ret[at - 1];
                ret[at] = cause;
        }
        return n;
}
