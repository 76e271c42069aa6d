/*
 * The median change from pairs of runs, with a confidence interval.
 *
 * The order within each pair is random, so whatever the machine does, a pair is as likely to come
 * out above the true change as below it. The interval rests on that alone: it holds each value that
 * the sign test does not reject. No outlier can move it by more than one place.
 */
#pragma once

#include "client/pmuctl/measure/spread.h"

enum stopping {
        /* The number of pairs was chosen before the first. */
        STOPPING_FIXED,
        /* It may depend on the data. Then the intervals of all numbers of pairs hold at once. */
        STOPPING_SEQUENTIAL,
};

enum {
        /* The fewest pairs that have an interval under STOPPING_SEQUENTIAL. */
        MIN_SEQUENTIAL_PAIRS = 8,
};

struct estimate {
        double median;
        /* NAN if there are too few values. */
        double low;
        double high;
};

/* (b - a) / |a|, which is 0 for equal values and infinite for any other change from 0. */
double relative_change(double a, double b);

/* These sort the values, which may be infinite but not NAN. Without any, the median is NAN. */
double median_of(double *values, size_t n);
struct estimate paired_estimate(double *changes, size_t n, enum stopping stopping);

/* welch.c: how far the means of two samples may really be apart. */

#define CONFIDENCE 0.95

/* The t that holds this share of Student's distribution between -t and t. degrees is at least 1. */
double student_bound(double confidence, double degrees);

/*
 * Half the width of the confidence interval for the difference of the means, by Welch's method,
 * which does not take the variances to be equal. NAN unless both have two values or more.
 */
double welch_margin(const struct spread *a, const struct spread *b);
