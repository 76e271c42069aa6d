/* A request from the moment it is taken until it is answered. Only this directory includes this. */
#pragma once

#include "daemon/config/fields.h"
#include "daemon/rpc/connection.h"
#include "proto/json_writer.h"

struct call;

struct method {
        const char *name;
        enum role role;
        const struct field *params;
        /*
         * The params have passed their fields, and last until this returns. On success it has seen
         * to it that the call is answered, now or later. On failure the caller answers.
         */
        int (*run)(struct call *call, json_object *params, struct error *err);
        /* The members of the result, for a call whose request is handed to the session layer. */
        void (*write)(struct json_writer *json, const struct answer *answer);
        /* Instead of run, for a method that only names a session. */
        void (*ask)(struct client *client, struct request *request, const struct session_ref *ref);
        /*
         * The members of the result, from a query's answer. It runs on that query's thread, and may
         * read only the call's method and per. If it gives false, the call is answered on the loop.
         */
        bool (*write_page)(struct json_writer *json, const struct call *call, void *page);
};

/* The replies to a batch, which go out together. */
struct batch {
        struct connection *connection;
        struct buffer replies;
        /* Its calls, and the connection while it takes them. */
        size_t n_holders;
        LIST_ENTRY(batch) link;
};

struct call {
        struct request request;
        const struct method *method;
        const struct services *services;
        /* Lasts as long as the call. Its client may be NULL once the method's run has returned. */
        struct connection *connection;
        struct batch *batch;
        /* The one that its params name, if any. It lasts as long as they do. */
        struct session_ref session;
        enum aggregation per;
        bool wants_beacon;
        bool is_waiting;

        struct page_writer page_writer;
        /* The reply that write_page has made, but for its last brace. */
        struct buffer page;

        struct json_writer json;
        size_t reply_begin;
        /* Takes the reply that nobody will read. */
        struct buffer nowhere;
        /* As JSON. Empty for a notification. */
        char id[];
};

/* These two give NULL without memory. The call joins the batch that is being taken, if any. */
struct batch *batch_new(struct connection *connection);
struct call *call_new(struct connection *connection, const char *id);
void batch_release(struct batch *batch);
/* For a connection that has closed. Its calls may take long to finish. */
void batches_discard_replies(struct connection *connection);

/* Fails with `limit` if there is no room for one more call that waits. */
int call_check_may_wait(const struct call *call, struct error *err);

/* For a query whose answer goes to the method's write_page. */
struct viewer call_viewer(struct call *call);

/* Whether write_page has written the result. */
static inline bool call_has_page(const struct call *call)
{
        return call->page.size > 0 || call->page.failed;
}

/* Gives the writer for the result's members. One of the next two must follow at once. */
struct json_writer *call_begin_result(struct call *call);

/* Each of these answers the call, and frees it. */
void call_end_result(struct call *call);
/* Takes the descriptors. Not for a call in a batch. */
void call_end_result_with_descriptors(struct call *call, int *fds, size_t n_fds);
void call_reply_json(struct call *call, const char *result);
/* For a query whose context is the call: with the error, or else with what write_page writes. */
store_answered call_reply_page;
void call_fail(struct call *call, const struct error *err);
/* With the error and its data, or else by the method's write. It is the default request.finish. */
void call_answer(struct request *request, const struct answer *answer);

/* For an error that belongs to no call. */
void reply_without_id(struct connection *connection, const struct error *err);
void reply_write_error(struct buffer *out, const struct error *err);

/* dispatch.c: takes one value that has passed the framer, and sees to its answer. */
void dispatch(struct connection *connection, const char *text, const struct framer *frame);
