#include "client/pmuctl/exporter/exporter.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/listener.h>
#include <netdb.h>

#include "client/pmuctl/base/command.h"

/* A page is served again for this long, so that no number of scrapers can burden the daemon. */
#define PAGE_LIFE_NS (100 * NS_PER_MS)

enum {
        MAX_CONNECTIONS = 64,
        MAX_HEADER_BYTES = 8192,
        CONNECTION_LIFE_S = 10,
};

/*
 * evhttp limits neither the number of connections nor their life, and tells of none before its
 * request is whole. So each one's stream is kept here, by a reference of our own.
 */
struct slot {
        struct bufferevent *stream;
        struct event *expiry;
        uint64_t taken_ns;
};

struct server {
        struct collector *collector;
        bool serves_profiles;
        struct event_base *base;
        struct evhttp *http;
        struct event *on_signal;
        struct slot slots[MAX_CONNECTIONS];

        struct evbuffer *page;
        uint64_t page_expiry_ns;
        /* What was last logged. Empty while all is well. */
        struct error trouble;
};

/* evhttp finds the stream ended, and lets go of it too. */
static void slot_release(struct slot *slot)
{
        if (!slot->stream)
                return;
        shutdown(bufferevent_getfd(slot->stream), SHUT_RDWR);
        bufferevent_decref(steal(slot->stream));
        event_del(slot->expiry);
}

static void on_expiry(evutil_socket_t fd, short what, void *slot)
{
        slot_release(slot);
}

/* evhttp takes its callbacks off a stream that it is done with. */
static bool slot_is_idle(const struct slot *slot)
{
        bufferevent_event_cb on_event = NULL;

        if (slot->stream)
                bufferevent_getcb(slot->stream, NULL, NULL, &on_event, NULL);
        return !on_event;
}

/* If all are in use the oldest gives way, so that idlers cannot lock Prometheus out. */
static struct bufferevent *on_connection(struct event_base *base, void *context)
{
        struct server *server = context;
        struct slot *slot = server->slots;

        for (size_t i = 1; i < MAX_CONNECTIONS && !slot_is_idle(slot); i++)
                if (slot_is_idle(&server->slots[i]) || server->slots[i].taken_ns < slot->taken_ns)
                        slot = &server->slots[i];
        slot_release(slot);

        slot->stream = allocated(bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE));
        slot->taken_ns = monotonic_ns();
        bufferevent_incref(slot->stream);
        /* evhttp goes on reading while it answers. */
        bufferevent_setwatermark(slot->stream, EV_READ, 0, 2 * MAX_HEADER_BYTES);
        evtimer_add(slot->expiry, &(struct timeval){ CONNECTION_LIFE_S });
        return slot->stream;
}

static void refresh_page(struct server *server)
{
        CLEANUP(free) char *text = NULL;
        struct error err = { 0 };

        if (collector_collect(server->collector, &text, &err) == 0)
                err = (struct error){ 0 };
        if (err.message[0] && !string_equal(err.message, server->trouble.message))
                command_print_error(&err);
        if (!err.message[0] && server->trouble.message[0])
                cli_note("pmud answers again");
        server->trouble = err;

        /* Replies that are still being sent keep their references to the old one. */
        evbuffer_drain(server->page, evbuffer_get_length(server->page));
        if (evbuffer_add(server->page, text, strlen(text)) < 0)
                exit_no_memory();
        server->page_expiry_ns = monotonic_ns() + PAGE_LIFE_NS;
}

static void serve_profile(struct server *server, struct evhttp_request *request, bool with_body)
{
        struct evbuffer *body = evhttp_request_get_output_buffer(request);
        struct evkeyvalq query = { 0 };
        CLEANUP(free) char *data = NULL;
        struct error err = { 0 };
        size_t size = 0;
        int r;

        FILE *out = allocated(open_memstream(&data, &size));
        if (evhttp_parse_query_str(
                    evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request)) ?: "", &query) < 0)
                r = error_set(&err, ERROR_USAGE, "the query is not like 'seconds=30&session=NAME'");
        else
                r = profile_scrape(server->collector->cli,
                                   &(struct profile_request){ evhttp_find_header(&query, "seconds"),
                                                              evhttp_find_header(&query, "session"),
                                                              evhttp_find_header(&query, "event") },
                                   out, &err);
        evhttp_clear_headers(&query);
        if (fclose(out) != 0 || (with_body && r >= 0 && evbuffer_add(body, data, size) < 0))
                exit_no_memory();

        if (with_body && r < 0)
                evbuffer_add_printf(body, "%s. %s\n", err.message, err.hint);
        evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                          r < 0 ? "text/plain; charset=utf-8" : "application/octet-stream");
        evhttp_send_reply(request,
                          r >= 0                        ? HTTP_OK
                          : err.kind == ERROR_USAGE     ? HTTP_BADREQUEST
                          : err.kind == ERROR_NOT_FOUND ? HTTP_NOTFOUND
                                                        : HTTP_SERVUNAVAIL,
                          NULL, NULL);
}

static void on_request(struct evhttp_request *request, void *context)
{
        struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
        struct evbuffer *body = evhttp_request_get_output_buffer(request);
        const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
        bool with_body = evhttp_request_get_command(request) == EVHTTP_REQ_GET;
        struct server *server = context;

        evhttp_add_header(headers, "Connection", "close");
        if (server->serves_profiles && string_equal(path, "/debug/pprof/profile")) {
                serve_profile(server, request, with_body);
                return;
        }

        evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
        if (!string_equal(path, "/metrics")) {
                if (with_body)
                        evbuffer_add_printf(body, "pmud's metrics are at /metrics.\n");
                evhttp_send_reply(request, string_equal(path, "/") ? HTTP_OK : HTTP_NOTFOUND, NULL,
                                  NULL);
                return;
        }

        if (monotonic_ns() >= server->page_expiry_ns)
                refresh_page(server);
        if (with_body && evbuffer_add_buffer_reference(body, server->page) < 0)
                exit_no_memory();
        evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
        struct server *server = context;
        struct signals *signals = server->collector->cli->signals;

        signals_wait(signals, -1, 0);
        if (signals->interruption)
                event_base_loopbreak(server->base);
}

DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)

static int address_resolve(const char *address, struct addrinfo **ret, struct error *err)
{
        const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
        size_t size = colon ? (size_t)(colon - address) : 0;
        bool bracketed = size > 2 && address[0] == '[' && address[size - 1] == ']';
        CLEANUP(free) char *host = allocated(strndup(address + bracketed, size - 2 * bracketed));
        uint64_t number;

        if (number_parse(port, &number) < 0 || number > UINT16_MAX ||
            (!bracketed && strpbrk(host, ":[]"))) {
                error_hint(err, "Write it like 9731, 192.0.2.7:9731 or '[::1]:9731'.");
                return error_set(err, ERROR_USAGE, "'%s' is not an address to listen on", address);
        }

        int r = getaddrinfo(
                host[0] ? host : "127.0.0.1", port,
                &(struct addrinfo){ .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM }, ret);
        if (r != 0)
                return error_set(err, ERROR_NOT_FOUND, "cannot listen on %s: %s", address,
                                 gai_strerror(r));
        return 0;
}

static void announce(int fd)
{
        struct sockaddr_storage bound;
        socklen_t size = sizeof(bound);
        char host[NI_MAXHOST], port[NI_MAXSERV];

        if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
            getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
                        NI_NUMERICHOST | NI_NUMERICSERV) == 0)
                cli_note(strchr(host, ':') ? "serving http://[%s]:%s/metrics"
                                           : "serving http://%s:%s/metrics",
                         host, port);
}

static int server_listen(struct server *server, const char *address, struct error *err)
{
        CLEANUP(freeaddrinfo) struct addrinfo *found = NULL;

        int r = address_resolve(address, &found, err);
        if (r < 0)
                return r;

        struct evconnlistener *listener = evconnlistener_new_bind(
                server->base, NULL, NULL,
                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, MAX_CONNECTIONS,
                found->ai_addr, (int)found->ai_addrlen);
        if (!listener) {
                int cause = errno;

                error_hint(err, "Choose another address with --listen.");
                return error_set(err, ERROR_INTERNAL, "cannot listen on %s: %s", address,
                                 strerror(cause));
        }

        allocated(evhttp_bind_listener(server->http, listener));
        announce(evconnlistener_get_fd(listener));
        return 0;
}

static void server_init(struct server *server)
{
        int signal_fd = server->collector->cli->signals->fd;

        server->base = allocated(event_base_new());
        server->page = allocated(evbuffer_new());
        for (struct slot *slot = server->slots; slot < server->slots + MAX_CONNECTIONS; slot++)
                slot->expiry = allocated(evtimer_new(server->base, on_expiry, slot));

        server->on_signal = allocated(
                event_new(server->base, signal_fd, EV_READ | EV_PERSIST, on_signal, server));
        event_add(server->on_signal, NULL);

        server->http = allocated(evhttp_new(server->base));
        evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
        evhttp_set_max_headers_size(server->http, MAX_HEADER_BYTES);
        evhttp_set_max_body_size(server->http, 0);
        evhttp_set_bevcb(server->http, on_connection, server);
        evhttp_set_gencb(server->http, on_request, server);
}

static void server_clear_cleanup(struct server *server)
{
        evhttp_free(server->http);
        for (size_t i = 0; i < MAX_CONNECTIONS; i++) {
                slot_release(&server->slots[i]);
                event_free(server->slots[i].expiry);
        }
        event_free(server->on_signal);
        evbuffer_free(server->page);
        /* Streams are freed by callbacks that are still due. */
        event_base_loop(server->base, EVLOOP_NONBLOCK);
        event_base_free(server->base);
}

int server_run(struct collector *collector, const char *address, bool serves_profiles,
               struct error *err)
{
        int r = cli_catch_signals(collector->cli, err);
        if (r < 0)
                return r;

        CLEANUP(server_clear) struct server server = { collector, serves_profiles };
        server_init(&server);
        r = server_listen(&server, address, err);
        if (r == 0 && event_base_dispatch(server.base) < 0)
                return error_set(err, ERROR_INTERNAL, "cannot wait for requests: %m");
        return r;
}
