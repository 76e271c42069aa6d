#include "daemon/model/count.h"

const char *const quality_names[] = {
        [QUALITY_EXACT] = "exact",
        [QUALITY_SCALED] = "scaled",
        [QUALITY_PARTIAL] = "partial",
        [QUALITY_NOT_COUNTED] = "not_counted",
        [QUALITY_UNSUPPORTED] = "unsupported",
        [QUALITY_ABSENT] = "absent",
};

/* Where just one of the two is known, the sum is no better than with_hole. */
static void count_add(struct count *sum, const struct count *part, enum quality with_hole)
{
        if (part->quality == QUALITY_ABSENT)
                return;

        /* An exact 0 from before the target ran says nothing about what was then missed. */
        bool has_run = (sum->running_ns | sum->value | part->running_ns | part->value) != 0;

        if (sum->quality == QUALITY_ABSENT)
                sum->quality = part->quality;
        else if (has_run && count_is_known(sum) != count_is_known(part))
                sum->quality = MAX(MIN(sum->quality, part->quality), with_hole);
        else
                sum->quality = MAX(sum->quality, part->quality);

        sum->value = add_saturating(sum->value, part->value);
        /* It has no room for more, so it is only a lower bound. */
        if (sum->value == UINT64_MAX)
                sum->quality = MAX(sum->quality, QUALITY_PARTIAL);
        sum->raw = add_saturating(sum->raw, part->raw);
        sum->enabled_ns = add_saturating(sum->enabled_ns, part->enabled_ns);
        sum->running_ns = add_saturating(sum->running_ns, part->running_ns);
}

void count_extend(struct count *sum, const struct count *later)
{
        const struct count *unknown = count_is_known(sum) ? later : sum;

        /* Time spent waiting for a counter is extrapolated later. Time in a gap never is. */
        count_add(sum, later, unknown->enabled_ns > 0 ? QUALITY_SCALED : QUALITY_PARTIAL);
}

void count_remove(struct count *sum, const struct count *earlier)
{
        sum->value -= MIN(earlier->value, sum->value);
        sum->raw -= MIN(earlier->raw, sum->raw);
        sum->enabled_ns -= MIN(earlier->enabled_ns, sum->enabled_ns);
        sum->running_ns -= MIN(earlier->running_ns, sum->running_ns);

        /* With no time on a counter, an inexact 0 says nothing. */
        if (sum->quality != QUALITY_EXACT && (sum->running_ns | sum->value) == 0)
                sum->quality = MAX(sum->quality, QUALITY_NOT_COUNTED);
}

void count_include(struct count *sum, const struct count *part)
{
        count_add(sum, part, QUALITY_PARTIAL);
}

struct count count_combine(const struct count *counts, size_t n)
{
        struct count sum = COUNT_EMPTY;

        for (size_t i = 0; i < n; i++)
                count_include(&sum, &counts[i]);
        if (sum.quality == QUALITY_ABSENT)
                sum.quality = QUALITY_NOT_COUNTED;
        return sum;
}
