#include "daemon/session/arbiter.h"

static bool reservation_is_background(const struct reservation *reservation)
{
        return reservation->claim == CLAIM_BACKGROUND;
}

static const struct demand *reservation_demand(const struct reservation *reservation, size_t pmu)
{
        for (size_t i = 0; i < reservation->n_demands; i++)
                if (reservation->demands[i].pmu == pmu)
                        return &reservation->demands[i];
        return NULL;
}

/* Whether the counters of ancestor's process may be on while descendant's process runs. */
static bool reservation_covers(const struct reservation *ancestor,
                               const struct reservation *descendant)
{
        for (size_t i = 0; ancestor->n_lineage > 0 && i < descendant->n_lineage; i++)
                if (descendant->lineage[i] == ancestor->lineage[0])
                        return true;
        return false;
}

static bool reservations_exclude(const struct reservation *a, const struct reservation *b)
{
        return (a->claim == CLAIM_EXCLUSIVE || b->claim == CLAIM_EXCLUSIVE) &&
               (!a->cpus || !b->cpus || cpuset_overlaps(a->cpus, b->cpus));
}

static bool reservations_share(const struct reservation *a, const struct reservation *b)
{
        return a->share_key != 0 && a->share_key == b->share_key;
}

/* Whether they can need counters of one PMU on one CPU at one time. */
static bool reservations_compete(const struct reservation *a, const struct reservation *b)
{
        if (!a->cpus && !b->cpus && !reservation_covers(a, b) && !reservation_covers(b, a))
                return false;

        for (size_t i = 0; i < a->n_demands; i++) {
                const struct demand *theirs = reservation_demand(b, a->demands[i].pmu);

                if (theirs && cpuset_overlaps(&theirs->cpus, &a->demands[i].cpus))
                        return true;
        }
        return false;
}

/* Whether the demand fits on each of its CPUs while that runs the task, or none that is counted. */
static bool demand_fits(const struct demand *demand, const struct reservation *rivals,
                        const struct reservation *task)
{
        CPUSET_FOREACH(cpu, &demand->cpus) {
                struct load load = { 0 };

                load_add(&load, demand);
                for (const struct reservation *rival = rivals; rival; rival = rival->next_rival) {
                        const struct demand *theirs = reservation_demand(rival, demand->pmu);

                        if (theirs && cpuset_has(&theirs->cpus, cpu) &&
                            (rival->cpus || (task && reservation_covers(rival, task))))
                                load_add(&load, theirs);
                }
                if (!load_fits(&load))
                        return false;
        }
        return true;
}

static bool reservation_fits_rivals(const struct reservation *reservation,
                                    const struct reservation *rivals)
{
        for (size_t i = 0; rivals && i < reservation->n_demands; i++) {
                const struct demand *demand = &reservation->demands[i];

                if (!demand_fits(demand, rivals, reservation->cpus ? NULL : reservation))
                        return false;
                for (const struct reservation *task = rivals; task; task = task->next_rival)
                        if (!task->cpus &&
                            (reservation->cpus || reservation_covers(reservation, task)) &&
                            !demand_fits(demand, rivals, task))
                                return false;
        }
        return true;
}

/* Those that a reservation must fit beside. */
struct company {
        const struct reservation *reservation;
        /* It competes with these, linked by next_rival. Each set of counters is there once. */
        struct reservation *rivals;
        bool excluded;
        bool shared;
};

static void company_add(struct company *company, struct reservation *other)
{
        company->excluded |= reservations_exclude(company->reservation, other);
        company->shared |= reservations_share(company->reservation, other);
        if (!reservations_compete(company->reservation, other))
                return;

        for (const struct reservation *rival = company->rivals; rival; rival = rival->next_rival)
                if (reservations_share(rival, other))
                        return;
        other->next_rival = company->rivals;
        company->rivals = other;
}

/* Adds the holders from first on, but for those that would pause for the reservation. */
static void company_add_holders(struct company *company, struct reservation *first)
{
        const struct reservation *reservation = company->reservation;

        for (struct reservation *other = first; other; other = TAILQ_NEXT(other, link))
                if (other != reservation && other->state == RESERVATION_HOLDING &&
                    (reservation_is_background(reservation) || !reservation_is_background(other)))
                        company_add(company, other);
}

static bool company_has_room(const struct company *company)
{
        return !company->excluded &&
               (company->shared || reservation_fits_rivals(company->reservation, company->rivals));
}

static bool arbiter_fits(struct arbiter *arbiter, const struct reservation *reservation)
{
        struct company company = { .reservation = reservation };

        company_add_holders(&company, TAILQ_FIRST(arbiter));
        return company_has_room(&company);
}

/* Whether the waiter would have to wait for the reservation too, were that to go first. */
static bool reservation_would_delay(const struct reservation *reservation,
                                    const struct reservation *waiter)
{
        struct company company = { .reservation = waiter };
        struct reservation copy = *reservation;

        if (waiter->state != RESERVATION_WAITING ||
            reservation_is_background(reservation) != reservation_is_background(waiter) ||
            !(reservations_exclude(reservation, waiter) ||
              reservations_compete(reservation, waiter)))
                return false;

        company_add_holders(&company, TAILQ_NEXT(waiter, link));
        company_add(&company, &copy);
        return !company_has_room(&company);
}

bool arbiter_has_room(struct arbiter *arbiter, const struct reservation *reservation)
{
        const struct reservation *earlier;

        if (!arbiter_fits(arbiter, reservation))
                return false;

        TAILQ_FOREACH(earlier, arbiter, link) {
                if (earlier == reservation)
                        break;
                if (reservation_would_delay(reservation, earlier))
                        return false;
        }
        return true;
}

bool arbiter_is_blocked_by(struct arbiter *arbiter, const struct reservation *reservation,
                           const struct reservation *other)
{
        if (other->state == RESERVATION_HOLDING) {
                if (reservation_is_background(other) && !reservation_is_background(reservation))
                        return false;
                return reservations_exclude(reservation, other) ||
                       (reservations_compete(reservation, other) &&
                        !arbiter_fits(arbiter, reservation));
        }

        for (const struct reservation *later = other; later; later = TAILQ_NEXT(later, link))
                if (later == reservation)
                        return later != other && reservation_would_delay(reservation, other);
        return reservation->state == RESERVATION_OUT && reservation_would_delay(reservation, other);
}

void arbiter_enter(struct arbiter *arbiter, struct reservation *reservation,
                   enum reservation_state state)
{
        reservation->state = state;
        TAILQ_INSERT_TAIL(arbiter, reservation, link);
}

void arbiter_leave(struct arbiter *arbiter, struct reservation *reservation)
{
        if (reservation->state == RESERVATION_OUT)
                return;

        reservation->state = RESERVATION_OUT;
        TAILQ_REMOVE(arbiter, reservation, link);
}

static struct reservation *arbiter_admit(struct arbiter *arbiter, bool background)
{
        struct reservation *reservation;

        TAILQ_FOREACH(reservation, arbiter, link) {
                if (reservation->state == RESERVATION_HOLDING ||
                    reservation_is_background(reservation) != background)
                        continue;

                if (reservation->state == RESERVATION_PAUSED
                            ? arbiter_fits(arbiter, reservation)
                            : arbiter_has_room(arbiter, reservation)) {
                        reservation->state = RESERVATION_HOLDING;
                        return reservation;
                }
        }
        return NULL;
}

/* The newest goes first. Counters that only background reservations share are no excuse to stay. */
static struct reservation *arbiter_pause(struct arbiter *arbiter)
{
        struct reservation *reservation;

        TAILQ_FOREACH_REVERSE(reservation, arbiter, arbiter, link) {
                struct company company = { .reservation = reservation };
                struct reservation *other;

                if (reservation->state != RESERVATION_HOLDING ||
                    !reservation_is_background(reservation))
                        continue;

                TAILQ_FOREACH(other, arbiter, link)
                        if (other != reservation && other->state == RESERVATION_HOLDING &&
                            !(reservation_is_background(other) &&
                              reservations_share(reservation, other)))
                                company_add(&company, other);
                if (!company_has_room(&company))
                        return reservation;
        }
        return NULL;
}

struct reservation *arbiter_step(struct arbiter *arbiter)
{
        struct reservation *reservation = arbiter_admit(arbiter, false);
        if (reservation)
                return reservation;

        reservation = arbiter_pause(arbiter);
        if (!reservation)
                return arbiter_admit(arbiter, true);

        reservation->state = RESERVATION_PAUSED;
        return reservation;
}
