#include "daemon/plan/demand.h"

/* No maker's counter has this bit. */
#define FIXED_IBS (UINT32_C(1) << 31)

static uint8_t pmu_n_counters(const struct pmu *pmu)
{
        return (uint8_t)MIN(pmu->n_programmable, LOAD_MAX_COUNTERS);
}

/* Spares the trials for the events that nearly every session has. */
static bool encoding_takes_any_counter(const struct encoding *encoding)
{
        const struct perf_event_attr *attr = &encoding->attr;
        uint64_t generic = attr->config & PERF_HW_EVENT_MASK;

        if (encoding->pmu->design == DESIGN_ARM)
                return attr->config1 == 0;
        return attr->type == PERF_TYPE_HARDWARE && !attr->precise_ip &&
               (generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_INSTRUCTIONS ||
                generic == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ||
                generic == PERF_COUNT_HW_BRANCH_MISSES);
}

/* How many copies it could add, up to the limit. */
static int trial_fill(struct trial *trial, const struct perf_event_attr *attr, int limit)
{
        for (int n = 0; n < limit; n++) {
                int r = trial_add(trial, attr);
                if (r < 0)
                        return r == -EINVAL || r == -ENOSPC || r == -ENOENT ? n : r;
        }
        return limit;
}

/* 1 if it still opens when every programmable counter is taken. */
static int trial_finds_fixed(struct trial *trial, const struct encoding *encoding)
{
        struct perf_event_attr filler =
                trial_hardware_attr(encoding->pmu, PERF_COUNT_HW_BRANCH_MISSES);
        int n_counters = pmu_n_counters(encoding->pmu);

        int r = trial_fill(trial, &filler, n_counters);
        r = r == n_counters ? trial_fill(trial, &encoding->attr, 1) : MIN(r, 0);
        trial_clear(trial);
        return r;
}

static int need_try(struct counter_need *need, const struct encoding *encoding, struct trial *trial)
{
        int n_counters = pmu_n_counters(encoding->pmu);
        int has_fixed = need->fixed_counter != 0;

        int n_copies = trial_fill(trial, &encoding->attr, n_counters + has_fixed);
        trial_clear(trial);
        if (has_fixed && n_copies >= 0 && n_copies <= n_counters)
                has_fixed = trial_finds_fixed(trial, encoding);
        if (n_copies < 0 || has_fixed < 0)
                return MIN(n_copies, has_fixed);

        int n_choices = MAX(n_copies - has_fixed, 0);
        if (!has_fixed)
                need->fixed_counter = 0;
        /* Elsewhere all counters are alike, so fewer copies fit only if each takes several. */
        if (encoding->pmu->design == DESIGN_INTEL || n_choices == 0)
                need->n_choices = (uint8_t)n_choices;
        else
                need->width = (uint8_t)((n_counters + n_choices - 1) / n_choices);
        return 0;
}

static enum extra_register intel_extra_register(const struct perf_event_attr *attr)
{
        uint8_t code = attr->config & 0xff;

        if (attr->type == PERF_TYPE_HW_CACHE)
                return code == PERF_COUNT_HW_CACHE_LL || code == PERF_COUNT_HW_CACHE_NODE
                               ? EXTRA_OFFCORE
                               : EXTRA_NONE;
        if (attr->config1 == 0)
                return EXTRA_NONE;
        if (code == 0x2a || code == 0x2b || code == 0xb7 || code == 0xbb)
                return EXTRA_OFFCORE;
        return code == 0xc6 ? EXTRA_FRONTEND : EXTRA_LATENCY;
}

int demand_add(struct demand *demand, const struct encoding *encoding, struct trial *trial)
{
        const struct perf_event_attr *attr = &encoding->attr;

        /* These come with slots. */
        if (encoding->fixed_counter >= FIXED_TOPDOWN)
                return 0;

        struct counter_need *need = ARRAY_APPEND(demand->needs, demand->n_needs);
        if (!need)
                return -ENOMEM;
        if (attr_goes_to_ibs(attr, encoding->pmu)) {
                *need = (struct counter_need){ .fixed_counter = FIXED_IBS, .width = 1 };
                return 0;
        }

        *need = (struct counter_need){ encoding->fixed_counter, pmu_n_counters(encoding->pmu), 1 };
        if (encoding->pmu->design == DESIGN_INTEL) {
                need->extra_register = intel_extra_register(attr);
                need->extra_value =
                        hash_bytes(attr->config & 0xffffff, &attr->config1, sizeof(attr->config1));
        }
        return encoding_takes_any_counter(encoding) ? 0 : need_try(need, encoding, trial);
}

void demand_add_watchdog(struct demand *demand, const struct pmu *pmu)
{
        demand->watchdog =
                (struct counter_need){ pmu->fixed_counters & FIXED_CYCLES, pmu_n_counters(pmu), 1 };
}

static void load_add_extra(struct load *load, enum extra_register kind, uint64_t value)
{
        unsigned *n_values = &load->extras[kind].n_values;

        for (unsigned i = 0; i < *n_values; i++)
                if (load->extras[kind].values[i] == value)
                        return;
        if (*n_values == (kind == EXTRA_OFFCORE ? LOAD_MAX_VALUES : 1))
                load->overflows = true;
        else
                load->extras[kind].values[(*n_values)++] = value;
}

static void load_add_need(struct load *load, const struct counter_need *need)
{
        uint8_t n_choices = need->n_choices;

        if (need->extra_register != EXTRA_NONE)
                load_add_extra(load, need->extra_register, need->extra_value);
        if (need->fixed_counter) {
                uint8_t *holder_choices = &load->holder_choices[__builtin_ctz(need->fixed_counter)];

                if (!(load->fixed_counters & need->fixed_counter)) {
                        load->fixed_counters |= need->fixed_counter;
                        *holder_choices = n_choices;
                        return;
                }
                /* Of the two, the one with fewer choices has it. */
                n_choices = MAX(need->n_choices, *holder_choices);
                *holder_choices = MIN(need->n_choices, *holder_choices);
        }
        load->n_taken[n_choices] += need->width;
}

void load_add(struct load *load, const struct demand *demand)
{
        if (load->n_demands++ == 0)
                load_add_need(load, &demand->watchdog);
        load->overflows |= demand->whole;
        for (size_t i = 0; i < demand->n_needs; i++)
                load_add_need(load, &demand->needs[i]);
}

bool load_fits(const struct load *load)
{
        unsigned n_taken = 0;

        if (load->n_demands <= 1)
                return true;

        for (unsigned n_choices = 0; n_choices <= LOAD_MAX_COUNTERS; n_choices++) {
                n_taken += load->n_taken[n_choices];
                if (n_taken > n_choices)
                        return false;
        }
        return !load->overflows;
}

unsigned load_size(const struct load *load)
{
        unsigned n_taken = 0;

        for (size_t i = 0; i < ARRAY_SIZE(load->n_taken); i++)
                n_taken += load->n_taken[i];
        return n_taken;
}
