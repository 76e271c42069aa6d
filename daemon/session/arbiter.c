#include "daemon/session/arbiter.h"

static bool ticket_is_background(const struct ticket *ticket)
{
        return ticket->claim == CLAIM_BACKGROUND;
}

static const struct demand *ticket_demand(const struct ticket *ticket, size_t pmu)
{
        for (size_t i = 0; i < ticket->n_demands; i++)
                if (ticket->demands[i].pmu == pmu)
                        return &ticket->demands[i];
        return NULL;
}

/* Whether the counters of ancestor's process may be on while descendant's process runs. */
static bool ticket_covers(const struct ticket *ancestor, const struct ticket *descendant)
{
        for (size_t i = 0; ancestor->n_lineage > 0 && i < descendant->n_lineage; i++)
                if (descendant->lineage[i] == ancestor->lineage[0])
                        return true;
        return false;
}

static bool tickets_exclude(const struct ticket *a, const struct ticket *b)
{
        return (a->claim == CLAIM_EXCLUSIVE || b->claim == CLAIM_EXCLUSIVE) &&
               (!a->cpus || !b->cpus || cpuset_overlaps(a->cpus, b->cpus));
}

static bool tickets_share(const struct ticket *a, const struct ticket *b)
{
        return a->share_key != 0 && a->share_key == b->share_key;
}

/* Whether they can need counters of one PMU on one CPU at one time. */
static bool tickets_compete(const struct ticket *a, const struct ticket *b)
{
        if (!a->cpus && !b->cpus && !ticket_covers(a, b) && !ticket_covers(b, a))
                return false;

        for (size_t i = 0; i < a->n_demands; i++) {
                const struct demand *theirs = ticket_demand(b, a->demands[i].pmu);

                if (theirs && cpuset_overlaps(&theirs->cpus, &a->demands[i].cpus))
                        return true;
        }
        return false;
}

struct load {
        unsigned n_parties;
        unsigned n_events;
        uint32_t fixed_counters;
        bool whole;
};

static void load_add(struct load *load, const struct demand *demand)
{
        load->n_parties++;
        load->n_events += demand->n_events;
        load->fixed_counters |= demand->fixed_counters;
        load->whole |= demand->whole;
}

static bool load_fits(const struct load *load, const struct demand *room)
{
        unsigned n_fixed = (unsigned)__builtin_popcount(load->fixed_counters);

        return load->n_parties <= 1 ||
               (!load->whole && load->n_events <= room->n_programmable + n_fixed);
}

/* Whether the demand fits on each of its CPUs while that runs the task, or none that is counted. */
static bool demand_fits(const struct demand *demand, const struct ticket *rivals,
                        const struct ticket *task)
{
        CPUSET_FOREACH(cpu, &demand->cpus) {
                struct load load = { 0 };

                load_add(&load, demand);
                for (const struct ticket *rival = rivals; rival; rival = rival->next_rival) {
                        const struct demand *theirs = ticket_demand(rival, demand->pmu);

                        if (theirs && cpuset_has(&theirs->cpus, cpu) &&
                            (rival->cpus || (task && ticket_covers(rival, task))))
                                load_add(&load, theirs);
                }
                if (!load_fits(&load, demand))
                        return false;
        }
        return true;
}

static bool ticket_fits_rivals(const struct ticket *ticket, const struct ticket *rivals)
{
        for (size_t i = 0; rivals && i < ticket->n_demands; i++) {
                const struct demand *demand = &ticket->demands[i];

                if (!demand_fits(demand, rivals, ticket->cpus ? NULL : ticket))
                        return false;
                for (const struct ticket *task = rivals; task; task = task->next_rival)
                        if (!task->cpus && (ticket->cpus || ticket_covers(ticket, task)) &&
                            !demand_fits(demand, rivals, task))
                                return false;
        }
        return true;
}

/* Those that a ticket must fit beside. */
struct company {
        const struct ticket *ticket;
        /* It competes with these, linked by next_rival. Each set of counters is there once. */
        struct ticket *rivals;
        bool excluded;
        bool shared;
};

static void company_add(struct company *company, struct ticket *other)
{
        company->excluded |= tickets_exclude(company->ticket, other);
        company->shared |= tickets_share(company->ticket, other);
        if (!tickets_compete(company->ticket, other))
                return;

        for (const struct ticket *rival = company->rivals; rival; rival = rival->next_rival)
                if (tickets_share(rival, other))
                        return;
        other->next_rival = company->rivals;
        company->rivals = other;
}

/* Adds the holders from first on, but for those that would pause for the ticket. */
static void company_add_holders(struct company *company, struct ticket *first)
{
        const struct ticket *ticket = company->ticket;

        for (struct ticket *other = first; other; other = TAILQ_NEXT(other, link))
                if (other != ticket && other->state == TICKET_HOLDING &&
                    (ticket_is_background(ticket) || !ticket_is_background(other)))
                        company_add(company, other);
}

static bool company_has_room(const struct company *company)
{
        return !company->excluded &&
               (company->shared || ticket_fits_rivals(company->ticket, company->rivals));
}

static bool arbiter_fits(struct arbiter *arbiter, const struct ticket *ticket)
{
        struct company company = { .ticket = ticket };

        company_add_holders(&company, TAILQ_FIRST(arbiter));
        return company_has_room(&company);
}

/* Whether the waiter would have to wait for the ticket too, were that to go first. */
static bool ticket_would_delay(const struct ticket *ticket, const struct ticket *waiter)
{
        struct company company = { .ticket = waiter };
        struct ticket copy = *ticket;

        if (waiter->state != TICKET_WAITING ||
            ticket_is_background(ticket) != ticket_is_background(waiter) ||
            !(tickets_exclude(ticket, waiter) || tickets_compete(ticket, waiter)))
                return false;

        company_add_holders(&company, TAILQ_NEXT(waiter, link));
        company_add(&company, &copy);
        return !company_has_room(&company);
}

bool arbiter_has_room(struct arbiter *arbiter, const struct ticket *ticket)
{
        const struct ticket *earlier;

        if (!arbiter_fits(arbiter, ticket))
                return false;

        TAILQ_FOREACH(earlier, arbiter, link) {
                if (earlier == ticket)
                        break;
                if (ticket_would_delay(ticket, earlier))
                        return false;
        }
        return true;
}

bool arbiter_is_blocked_by(struct arbiter *arbiter, const struct ticket *ticket,
                           const struct ticket *other)
{
        if (other->state == TICKET_HOLDING) {
                if (ticket_is_background(other) && !ticket_is_background(ticket))
                        return false;
                return tickets_exclude(ticket, other) ||
                       (tickets_compete(ticket, other) && !arbiter_fits(arbiter, ticket));
        }

        for (const struct ticket *later = other; later; later = TAILQ_NEXT(later, link))
                if (later == ticket)
                        return later != other && ticket_would_delay(ticket, other);
        return ticket->state == TICKET_OUT && ticket_would_delay(ticket, other);
}

void arbiter_enter(struct arbiter *arbiter, struct ticket *ticket, enum ticket_state state)
{
        ticket->state = state;
        TAILQ_INSERT_TAIL(arbiter, ticket, link);
}

void arbiter_leave(struct arbiter *arbiter, struct ticket *ticket)
{
        if (ticket->state == TICKET_OUT)
                return;

        ticket->state = TICKET_OUT;
        TAILQ_REMOVE(arbiter, ticket, link);
}

static struct ticket *arbiter_admit(struct arbiter *arbiter, bool background)
{
        struct ticket *ticket;

        TAILQ_FOREACH(ticket, arbiter, link) {
                if (ticket->state == TICKET_HOLDING || ticket_is_background(ticket) != background)
                        continue;

                if (ticket->state == TICKET_PAUSED ? arbiter_fits(arbiter, ticket)
                                                   : arbiter_has_room(arbiter, ticket)) {
                        ticket->state = TICKET_HOLDING;
                        return ticket;
                }
        }
        return NULL;
}

/* The newest goes first. Counters that only background tickets share are no excuse to stay. */
static struct ticket *arbiter_pause(struct arbiter *arbiter)
{
        struct ticket *ticket;

        TAILQ_FOREACH_REVERSE(ticket, arbiter, arbiter, link) {
                struct company company = { .ticket = ticket };
                struct ticket *other;

                if (ticket->state != TICKET_HOLDING || !ticket_is_background(ticket))
                        continue;

                TAILQ_FOREACH(other, arbiter, link)
                        if (other != ticket && other->state == TICKET_HOLDING &&
                            !(ticket_is_background(other) && tickets_share(ticket, other)))
                                company_add(&company, other);
                if (!company_has_room(&company))
                        return ticket;
        }
        return NULL;
}

struct ticket *arbiter_step(struct arbiter *arbiter)
{
        struct ticket *ticket = arbiter_admit(arbiter, false);
        if (ticket)
                return ticket;

        ticket = arbiter_pause(arbiter);
        if (!ticket)
                return arbiter_admit(arbiter, true);

        ticket->state = TICKET_PAUSED;
        return ticket;
}
