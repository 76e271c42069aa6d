/* The helper that holds the capabilities, as the rest of the daemon sees it. */
#pragma once

#include "proto/error.h"

struct priv_call;
struct priv;

/*
 * Forks the helper, then drops every capability of this process for good. Call it before any
 * thread exists. A daemon without capabilities needs no helper, and does the same things itself.
 */
int priv_new(struct priv **ret, struct error *err);
void priv_free(struct priv *priv);
DEFINE_CLEANUP(struct priv, priv_free)

/* Becomes readable when the helper dies. -1 without a helper. */
int priv_death_fd(const struct priv *priv);
/* 0 without a helper. */
pid_t priv_pid(const struct priv *priv);
bool priv_is_alive(struct priv *priv);

/* From now on the helper opens no event that copies registers or stacks, whoever asks. */
int priv_forbid_stack_copies(struct priv *priv);

/*
 * Has one operation of daemon/priv/request.h done, from any thread. -EPIPE: the helper is dead or
 * does not answer. -EMFILE: there was no room for the descriptor that it gave.
 */
int priv_call(struct priv *priv, const struct priv_call *call);
