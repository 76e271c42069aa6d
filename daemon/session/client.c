#include "daemon/base/log.h"
#include "daemon/session/session.h"

static int client_admit(struct manager *manager, const struct peer *peer, struct account **ret,
                        struct error *err)
{
        const char *users = manager->policy.users_text;

        if (policy_role(&manager->policy, peer, manager->uid) == ROLE_NONE) {
                error_hint(err,
                           "Ask to be added to [access] users in pmud.conf (now: %s). After "
                           "joining a group, log in again.",
                           users && *users ? users : "nobody");
                return error_set(err, ERROR_DENIED, "uid %u may not use pmud", peer->uid);
        }

        *ret = accounts_get(&manager->accounts, peer->uid);
        if (!*ret)
                return error_no_memory(err);
        return account_check_connection(*ret, err);
}

int manager_check_storage(struct manager *manager, const struct account *account, struct error *err)
{
        return account_check_storage(account, store_bytes_of(manager->runtime.store, account->uid),
                                     err);
}

struct client *client_make(struct manager *manager, const struct peer *peer,
                           const struct listener *listener, void *context)
{
        CLEANUP(free) struct client *client = calloc(1, sizeof(*client));
        if (!client)
                return NULL;

        client->manager = manager;
        client->account = accounts_get(&manager->accounts, peer->uid);
        client->listener = listener;
        client->context = context;
        client->n_references = 1;
        if (!client->account || peer_copy(&client->peer, peer) < 0)
                return NULL;
        return steal(client);
}

int client_new(struct client **ret, struct manager *manager, const struct peer *peer,
               const struct listener *listener, void *context, struct error *err)
{
        struct account *account;

        int r = client_admit(manager, peer, &account, err);
        if (r < 0) {
                log_audit("refused", peer->uid, peer->pid, 0, "a connection (%s): %s",
                          error_kind_name(err->kind), err->message);
                return r;
        }

        *ret = client_make(manager, peer, listener, context);
        if (!*ret)
                return error_no_memory(err);
        account->n_connections++;
        return 0;
}

void client_unref(struct client *client)
{
        if (--client->n_references > 0)
                return;

        peer_clear(&client->peer);
        free(client->user);
        free(client->command);
        free(client);
}

enum role client_role(const struct client *client)
{
        return policy_role(&client->manager->policy, &client->peer, client->manager->uid);
}

int client_check_storage(const struct client *client, struct error *err)
{
        return manager_check_storage(client->manager, client->account, err);
}

struct viewer client_viewer(const struct client *client)
{
        return (struct viewer){ client->peer.uid, client_role(client) == ROLE_OPERATOR, client };
}

bool client_may_see(const struct client *client, const struct session *session)
{
        enum role role = client_role(client);

        return role == ROLE_OPERATOR ||
               (role == ROLE_USER && session->record->uid == client->peer.uid);
}

bool client_is_listening(const struct client *client)
{
        const struct subscription *subscription;
        const struct session *session;

        if (client->n_subscriptions == 0)
                return false;

        TAILQ_FOREACH(session, &client->manager->sessions, link)
                TAILQ_FOREACH(subscription, &session->subscriptions, link)
                        if (session->run && subscription->client == client)
                                return true;
        return false;
}
