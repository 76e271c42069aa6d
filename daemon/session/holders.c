/* Who runs and who waits, as far as a caller may know. */
#include <inttypes.h>

#include "daemon/session/run.h"

static int64_t wall_clock_at_us(uint64_t deadline_ns)
{
        if (deadline_ns == 0 || deadline_ns >= INT64_MAX)
                return 0;
        return wall_clock_us() + ((int64_t)deadline_ns - (int64_t)monotonic_ns()) / 1000;
}

static struct holder run_describe(const struct run *run, bool waits, bool foreign)
{
        const struct record *record = run->session->record;
        bool counts = run->phase >= RUN_COUNTING;
        struct holder holder = {
                .foreign = foreign,
                .state = waits ? STATE_QUEUED : run_state(run),
                .claim = run->config->claim,
                .uid = record->uid,
                .user = record->user,
        };

        if (waits)
                holder.deadline_us = wall_clock_at_us(run->wait_until_ns);
        else if (run->config->duration_ms > 0)
                holder.deadline_us = (counts ? run->result->started_at_us : wall_clock_us()) +
                                     (int64_t)run->config->duration_ms * 1000;
        if (foreign)
                return holder;

        holder.session = record->session;
        holder.run = run->number;
        holder.name = record->name;
        holder.pid = run->peer.pid;
        holder.since_us = counts ? run->result->started_at_us : run->queued_at_us ?: wall_clock_us();
        holder.config = run->config;
        holder.command = record->command;
        holder.always_on = record->always_on;
        holder.counter_set = run->set ? run->set->id : 0;
        holder.survives_restart = counts && run_survives(run);
        return holder;
}

int holders_gather(struct manager *manager, const struct peer *peer, enum role role,
                   const struct reservation *reservation, struct holder **ret, size_t *n_ret)
{
        CLEANUP(free) struct holder *holders = NULL;
        struct reservation *other;
        size_t n_holders = 0;

        for (int waiting = 0; waiting < 2; waiting++) {
                TAILQ_FOREACH(other, &manager->arbiter, link) {
                        const struct run *run = CONTAINER_OF(other, struct run, reservation);

                        /* Whoever sees a run listed as running may rely on its counting. */
                        bool opens = !reservation && run->phase == RUN_OPENING;
                        bool waits = other->state == RESERVATION_WAITING || opens;

                        if (waits != waiting || (opens && run->queued_at_us == 0) ||
                            (reservation &&
                             !arbiter_is_blocked_by(&manager->arbiter, reservation, other)))
                                continue;

                        struct holder *holder = ARRAY_APPEND(holders, n_holders);
                        if (!holder)
                                return -ENOMEM;
                        *holder = run_describe(run, waits,
                                               role != ROLE_OPERATOR &&
                                                       run->session->record->uid != peer->uid);
                }
        }

        *ret = steal(holders);
        *n_ret = n_holders;
        return 0;
}

int client_holders(const struct client *client, struct holder **ret, size_t *n_ret)
{
        return holders_gather(client->manager, &client->peer, client_role(client), NULL, ret,
                              n_ret);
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
