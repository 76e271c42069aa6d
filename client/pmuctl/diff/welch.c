#include "client/pmuctl/diff/paired.h"

#include <math.h>

enum {
        SIMPSON_PANELS = 32,
        MAX_NEWTON_STEPS = 50,
};

/* With t = sqrt(degrees) * tan(angle), the density of the angle is this, but for a factor. */
static double angle_density(double angle, double degrees)
{
        return pow(cos(angle), degrees - 1);
}

static double angle_integral(double from, double to, double degrees)
{
        double width = (to - from) / SIMPSON_PANELS, sum = 0;

        for (int i = 0; i < SIMPSON_PANELS; i++) {
                double left = from + i * width;

                sum += angle_density(left, degrees) + 4 * angle_density(left + width / 2, degrees) +
                       angle_density(left + width, degrees);
        }
        return sum * width / 6;
}

double student_bound(double confidence, double degrees)
{
        double whole = sqrt(M_PI) / 2 * exp(lgamma(degrees / 2) - lgamma((degrees + 1) / 2));
        double lacking = confidence * whole, angle = 0;

        /* The density only falls, so Newton's steps never pass the answer. */
        for (int i = 0; i < MAX_NEWTON_STEPS && lacking > whole * 1e-12; i++) {
                double next = angle + lacking / angle_density(angle, degrees);

                lacking -= angle_integral(angle, next, degrees);
                angle = next;
        }
        return sqrt(degrees) * tan(angle);
}

double welch_margin(const struct spread *a, const struct spread *b)
{
        if (a->n < 2 || b->n < 2)
                return NAN;

        double a_part = spread_variance(a) / (double)a->n;
        double variance = a_part + spread_variance(b) / (double)b->n;
        if (variance == 0)
                return 0;

        double weight = a_part / variance;
        double degrees = 1 / (weight * weight / (double)(a->n - 1) +
                              (1 - weight) * (1 - weight) / (double)(b->n - 1));
        return student_bound(CONFIDENCE, degrees) * sqrt(variance);
}
