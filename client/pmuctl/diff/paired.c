#include "client/pmuctl/diff/paired.h"

double relative_change(double a, double b)
{
        return a == b ? 0 : (b - a) / fabs(a);
}

static int compare_values(const void *first, const void *second)
{
        double x = *(const double *)first, y = *(const double *)second;

        return (x > y) - (x < y);
}

double median_of(double *values, size_t n)
{
        if (n == 0)
                return NAN;

        qsort(values, n, sizeof(*values), compare_values);
        return (values[(n - 1) / 2] + values[n / 2]) / 2;
}

/* Of exactly k heads in n tosses of a fair coin. */
static double binomial_chance(double k, double n)
{
        return exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) - n * M_LN2);
}

/*
 * How many counts of heads, from 0 up, are too few for a fair coin.
 *
 * For a coin whose bias is uniformly unknown, each count has the chance 1 / (n + 1). Under a fair
 * coin, the ratio of that to the fair chance is a martingale. By Ville's inequality it ever reaches
 * 1 / risk, at any n at all, with a probability of at most risk.
 */
static size_t count_rejected(size_t n, enum stopping stopping)
{
        double risk = 1 - CONFIDENCE, tails = 0;
        size_t k = 0;

        for (; k < n / 2; k++) {
                double chance = binomial_chance((double)k, (double)n);

                tails += 2 * chance;
                if ((stopping == STOPPING_FIXED ? tails : chance * (double)(n + 1)) > risk)
                        break;
        }
        return k;
}

/* Under six signs can reject nothing, so this takes the noise to be normal. */
static void bound_by_student(struct estimate *estimate, const double *sorted, size_t n)
{
        struct spread spread = { 0 };

        for (size_t i = 0; i < n; i++)
                spread_add(&spread, sorted[i]);
        if (n < 2 || !isfinite(spread.mean))
                return;

        double margin = student_bound(CONFIDENCE, (double)(n - 1)) *
                        sqrt(spread_variance(&spread) / (double)n);
        estimate->low = fmin(spread.mean - margin, sorted[0]);
        estimate->high = fmax(spread.mean + margin, sorted[n - 1]);
}

struct estimate paired_estimate(double *changes, size_t n, enum stopping stopping)
{
        struct estimate estimate = { median_of(changes, n), NAN, NAN };
        size_t n_rejected = count_rejected(n, stopping);

        if (n_rejected > 0) {
                estimate.low = changes[n_rejected - 1];
                estimate.high = changes[n - n_rejected];
        } else if (stopping == STOPPING_FIXED) {
                bound_by_student(&estimate, changes, n);
        }
        return estimate;
}
