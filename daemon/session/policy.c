#include "daemon/session/policy.h"

#include "daemon/plan/plan.h"

void policy_clear(struct policy *policy)
{
        free(policy->users.uids);
        free(policy->users.gids);
        free(policy->operators.uids);
        free(policy->operators.gids);
        free(policy->users_text);
        *policy = (struct policy){ 0 };
}

static bool members_include(const struct members *members, const struct peer *peer)
{
        for (size_t i = 0; i < members->n_uids; i++)
                if (members->uids[i] == peer->uid)
                        return true;

        for (size_t i = 0; i < members->n_gids; i++)
                for (size_t k = 0; k < peer->n_groups; k++)
                        if (members->gids[i] == peer->groups[k])
                                return true;
        return false;
}

enum role policy_role(const struct policy *policy, const struct peer *peer, uid_t daemon_uid)
{
        if (peer->uid == 0 || peer->uid == daemon_uid || members_include(&policy->operators, peer))
                return ROLE_OPERATOR;
        return members_include(&policy->users, peer) ? ROLE_USER : ROLE_NONE;
}

#define BECOME_OPERATOR "ask to be made an operator (by default, a member of the group pmu-admin)."

int policy_check_config(enum role role, const struct config *config, struct error *err)
{
        const char *action;

        if (role == ROLE_OPERATOR)
                return 0;

        if (role != ROLE_USER)
                action = "measure";
        else if (config->target.kind == TARGET_CPUS)
                action = "measure whole CPUs";
        else if (config->target.kind == TARGET_CGROUP)
                action = "measure a cgroup";
        else if (config->claim == CLAIM_EXCLUSIVE)
                action = "make an exclusive claim";
        else if (config->buffer_kb > LIMIT_USER_BUFFER_KB)
                action = "ask for a buffer_kb above 4096";
        else
                return 0;

        error_hint(err, "Measure a process of your own with a shared claim, or " BECOME_OPERATOR);
        return error_set(err, ERROR_DENIED, "only an operator may %s", action);
}

int policy_check_events(enum role role, const struct plan *plan, struct error *err)
{
        for (size_t i = 0; role != ROLE_OPERATOR && i < plan->list.n_events; i++) {
                const struct pmu_event *event = &plan->list.events[i];
                if (!event->restricted)
                        continue;

                error_hint(err, "Leave it out, or " BECOME_OPERATOR);
                return error_set(err, ERROR_DENIED,
                                 "cannot count '%s': only an operator may use %s", event->name,
                                 event->restricted);
        }
        return 0;
}
