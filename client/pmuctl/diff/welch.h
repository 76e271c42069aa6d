/* How far the means of two samples may really be apart. */
#pragma once

#include "client/pmuctl/measure/spread.h"

#define CONFIDENCE 0.95

/* The t that holds this share of Student's distribution between -t and t. degrees is at least 1. */
double student_bound(double confidence, double degrees);

/*
 * Half the width of the confidence interval for the difference of the means, by Welch's method,
 * which does not take the variances to be equal. NAN unless both have two values or more.
 */
double welch_margin(const struct spread *a, const struct spread *b);
