/* Who runs and who waits, as far as a caller may know. */

#include "daemon/session/session.h"

static int64_t wall_clock_at_us(uint64_t deadline_ns)
{
        if (deadline_ns == 0 || deadline_ns >= INT64_MAX)
                return 0;
        return wall_clock_us() + ((int64_t)deadline_ns - (int64_t)monotonic_ns()) / 1000;
}

void reservation_describe(struct reservation *reservation, const struct config *config,
                          const struct plan *plan, const struct process *process)
{
        *reservation = (struct reservation){
                .claim = config->claim,
                .cpus = plan_is_for_task(plan) ? NULL : &plan->cpus,
                .demands = plan->demands,
                .n_demands = plan->n_demands,
                .share_key = counter_set_share_key(config, plan),
        };
        if (process)
                reservation->n_lineage = processes_common_lineage(process, &reservation->lineage);
}

static struct holder session_describe(const struct session *session, bool waits, bool foreign)
{
        const struct record *record = session->record;
        const struct run *run = session->run;
        int64_t started_at_us = run->state >= RUN_COUNTING ? run->counts.result->started_at_us : 0;
        struct holder holder = {
                .foreign = foreign,
                .state = waits ? STATE_QUEUED : session_state(session),
                .claim = session->config->claim,
                .uid = record->uid,
                .user = record->user,
        };

        if (waits)
                holder.deadline_us = wall_clock_at_us(session->admission.wait_until_ns);
        else if (session->config->duration_ms > 0)
                holder.deadline_us = (started_at_us ?: wall_clock_us()) +
                                     (int64_t)session->config->duration_ms * 1000;
        if (foreign)
                return holder;

        holder.session = record->session;
        holder.run = run->setup.number;
        holder.name = record->name;
        holder.pid = run->target.peer.pid;
        holder.since_us = started_at_us ?: session->admission.queued_at_us ?: wall_clock_us();
        holder.config = session->config;
        holder.command = record->command;
        holder.always_on = record->always_on;
        holder.counter_set = run->set ? run->set->id : 0;
        holder.survives_restart = run_survives(run);
        return holder;
}

int holders_gather(const struct client *client, const struct reservation *reservation,
                   struct holder **ret, size_t *n_ret)
{
        struct arbiter *arbiter = &client->manager->arbiter;
        CLEANUP(free) struct holder *holders = NULL;
        struct reservation *other;
        size_t n_holders = 0;

        for (int waiting = 0; waiting < 2; waiting++) {
                TAILQ_FOREACH(other, arbiter, link) {
                        if (other->is_profile)
                                continue;

                        const struct session *session =
                                CONTAINER_OF(other, struct session, admission.reservation);

                        /* Whoever sees a run listed as running may rely on its counting. */
                        bool waits = reservation ? other->state == RESERVATION_WAITING
                                                 : session->run->state < RUN_COUNTING;

                        if (waits != waiting || (waits && session->admission.queued_at_us == 0) ||
                            (reservation && !arbiter_is_blocked_by(arbiter, reservation, other)))
                                continue;

                        struct holder *holder = ARRAY_APPEND(holders, n_holders);
                        if (!holder)
                                return -ENOMEM;
                        *holder =
                                session_describe(session, waits, !client_may_see(client, session));
                }
        }

        *ret = steal(holders);
        *n_ret = n_holders;
        return 0;
}

static void holder_name(const struct holder *holder, struct buffer *text)
{
        if (holder->foreign)
                buffer_add_text(text, "a session");
        else
                buffer_add_format(text, "session %" PRIu64, holder->session);
        if (holder->name)
                buffer_add_format(text, " '%s'", holder->name);

        if (holder->user)
                buffer_add_format(text, " of %s", holder->user);
        buffer_add_format(text, " (uid %u", holder->uid);
        if (holder->pid > 0)
                buffer_add_format(text, ", pid %d", holder->pid);
        buffer_add_format(text, ", %s claim)", claim_names[holder->claim]);
}

void holders_explain(const struct holder *holders, size_t n_holders, bool waited, struct error *err)
{
        CLEANUP(buffer_clear) struct buffer who = { 0 };

        if (n_holders > 0)
                holder_name(&holders[0], &who);
        if (n_holders > 1)
                buffer_add_format(&who, " and %zu more", n_holders - 1);

        error_hint(err, "%s `pmuctl status` shows who runs and who waits.",
                   waited ? "Wait longer, or try again later."
                          : "To queue for it, pass wait_ms (pmuctl: --wait 1m).");
        error_format(err, ERROR_BUSY, "the PMU is %s%s %s", waited ? "still " : "",
                     n_holders > 0 && holders[0].state == STATE_QUEUED ? "promised to" : "held by",
                     who.data ?: "another session");
}
