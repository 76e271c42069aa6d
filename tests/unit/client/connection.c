/* The shared library against a socket on which each test plays the daemon. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <pmud.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/buffer.h"

#define REPLY(id, result) "{\"jsonrpc\":\"2.0\",\"id\":" #id ",\"result\":" result "}\n"
#define NOTIFICATION(method) "{\"jsonrpc\":\"2.0\",\"method\":\"" method "\",\"params\":{}}\n"

struct rig {
        struct pmud_connection *connection;
        int daemon_fd;
        struct pmud_message *message;
        struct pmud_error *error;
};

static int rig_setup(void **state)
{
        struct rig *rig = calloc(1, sizeof(*rig));
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        char directory[] = "/tmp/pmud-test-XXXXXX";
        CLEANUP(close) int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

        assert_non_null(mkdtemp(directory));
        snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
        assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
        assert_int_equal(listen(listener, 1), 0);

        setenv("PMUD_SOCKET", address.sun_path, true);
        assert_int_equal(pmud_connect(&rig->connection, NULL, PMUD_FOREVER, NULL), 0);
        rig->daemon_fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        unlink(address.sun_path);
        rmdir(directory);
        *state = rig;
        return 0;
}

static void rig_forget(struct rig *rig)
{
        pmud_message_free(steal(rig->message));
        pmud_error_free(steal(rig->error));
}

static int rig_teardown(void **state)
{
        struct rig *rig = *state;

        rig_forget(rig);
        pmud_connection_free(rig->connection);
        close_cleanup(&rig->daemon_fd);
        free(rig);
        return 0;
}

static void say(const struct rig *rig, const char *text)
{
        assert_int_equal(write(rig->daemon_fd, text, strlen(text)), strlen(text));
}

static void say_with_fd(const struct rig *rig, const char *text, int fd)
{
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
        struct iovec data = { (char *)text, strlen(text) };
        struct msghdr header = { .msg_iov = &data,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof(control) };

        *CMSG_FIRSTHDR(&header) = (struct cmsghdr){ CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS };
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&header)), &fd, sizeof(fd));
        assert_int_equal(sendmsg(rig->daemon_fd, &header, 0), strlen(text));
}

static uint64_t ask(struct rig *rig)
{
        uint64_t id;

        assert_int_equal(pmud_send(rig->connection, "m", NULL, PMUD_FOREVER, &id, NULL), 0);
        return id;
}

static int receive(struct rig *rig, uint64_t id)
{
        rig_forget(rig);
        return pmud_receive_reply(rig->connection, id, 0, &rig->message, &rig->error);
}

static int call(struct rig *rig, const char *params, int timeout_ms)
{
        rig_forget(rig);
        return pmud_call(rig->connection, "m", params, timeout_ms, &rig->message, &rig->error);
}

static void a_request_is_one_line_of_json_rpc(void **state)
{
        struct rig *rig = *state;
        char sent[200] = "";
        uint64_t id;

        assert_int_equal(pmud_send(rig->connection, "a\"b", "{\n \"x\": \"y z\"\n}", 0, &id, NULL),
                         0);
        assert_true(read(rig->daemon_fd, sent, sizeof(sent) - 1) > 0);
        assert_string_equal(sent, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"a\\\"b\",\"params\":{"
                                  "\"x\":\"y z\"}}\n");
}

static void a_result_arrives_byte_for_byte_however_it_is_cut(void **state)
{
#define RESULT "{\"n\":18446744073709551615,\"s\":\"}\\\",\\\\\",\"id\":[{\"error\":1.10}]}"
        static const char line[] = "{\"result\": " RESULT ",\"later\":[1,2],\"id\":1}\n";
        struct rig *rig = *state;
        uint64_t id = ask(rig);

        for (size_t i = 0; line[i]; i++) {
                assert_int_equal(receive(rig, id), -ETIMEDOUT);
                say(rig, (char[]){ line[i], '\0' });
        }
        assert_int_equal(receive(rig, id), 0);
        assert_string_equal(pmud_message_json(rig->message), RESULT);
        assert_null(pmud_message_method(rig->message));
}

static void an_error_has_kind_message_hint_and_data(void **state)
{
        struct rig *rig = *state;

        say(rig, "{\"id\":1,\"error\":{\"code\":-32002,\"message\":\"it is \\\"taken\\\"\","
                 "\"data\":{\"kind\":\"busy\",\"hint\":\"Wait.\",\"holders\":[7]}}}\n");
        assert_int_equal(call(rig, NULL, PMUD_FOREVER), -EBUSY);
        assert_string_equal(pmud_error_kind(rig->error), "busy");
        assert_string_equal(pmud_error_message(rig->error), "it is \"taken\"");
        assert_string_equal(pmud_error_hint(rig->error), "Wait.");
        assert_contains(pmud_error_data(rig->error), "\"holders\":[7]");
}

static void replies_are_matched_by_id_and_notifications_are_kept(void **state)
{
        struct rig *rig = *state;
        uint64_t first = ask(rig), second = ask(rig);
        struct pollfd watch = { pmud_connection_fd(rig->connection), POLLIN };

        assert_int_equal(poll(&watch, 1, 0), 0);
        say(rig, NOTIFICATION("news") REPLY(2, "22") REPLY(1, "11"));
        assert_int_equal(poll(&watch, 1, 0), 1);

        assert_int_equal(receive(rig, first), 0);
        assert_string_equal(pmud_message_json(rig->message), "11");
        assert_int_equal(receive(rig, second), 0);
        assert_string_equal(pmud_message_json(rig->message), "22");

        rig_forget(rig);
        assert_true(pmud_connection_has_pending(rig->connection));
        assert_int_equal(pmud_receive_notification(rig->connection, 0, &rig->message, NULL), 0);
        assert_string_equal(pmud_message_method(rig->message), "news");
        assert_false(pmud_connection_has_pending(rig->connection));
        assert_int_equal(receive(rig, first), -EINVAL);
}

static void a_late_reply_is_not_taken_for_the_next_calls(void **state)
{
        struct rig *rig = *state;

        assert_int_equal(call(rig, NULL, 1), -ETIMEDOUT);
        assert_string_equal(pmud_error_kind(rig->error), "timeout");

        say(rig, REPLY(1, "\"late\"") REPLY(2, "\"right\""));
        assert_int_equal(call(rig, NULL, PMUD_FOREVER), 0);
        assert_string_equal(pmud_message_json(rig->message), "\"right\"");
        assert_false(pmud_connection_has_pending(rig->connection));
}

static void descriptors_stay_with_their_own_reply(void **state)
{
        struct rig *rig = *state;
        CLEANUP(close) int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);

        for (int i = 0; i < 4; i++)
                ask(rig);
        say(rig, REPLY(1, "1"));
        say_with_fd(rig, REPLY(2, "2"), null_fd);
        say_with_fd(rig, "{\"id\":3,", null_fd);
        say(rig, "\"result\":3}\n" REPLY(4, "4"));

        for (uint64_t id = 4; id > 0; id--) {
                assert_int_equal(receive(rig, id), 0);
                assert_int_equal(pmud_message_n_fds(rig->message), id == 2 || id == 3);
                if (id != 2)
                        continue;

                CLEANUP(close) int taken = pmud_message_take_fd(rig->message, 0);
                assert_int_equal(fcntl(taken, F_GETFD), FD_CLOEXEC);
                assert_int_equal(pmud_message_take_fd(rig->message, 0), -EBADF);
                assert_int_equal(pmud_message_take_fd(rig->message, 1), -EBADF);
        }
}

static void descriptors_that_find_no_room_fail_the_call(void **state)
{
        struct rig *rig = *state;
        uint64_t id = ask(rig);
        struct rlimit limit;

        say_with_fd(rig, REPLY(1, "1"), rig->daemon_fd);
        getrlimit(RLIMIT_NOFILE, &limit);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1, limit.rlim_max });
        int r = receive(rig, id);
        setrlimit(RLIMIT_NOFILE, &limit);

        assert_int_equal(r, -EDQUOT);
        assert_string_equal(pmud_error_kind(rig->error), "limit");
}

static void params_that_the_daemon_could_not_answer_are_not_sent(void **state)
{
        static const char *const bad[] = { "", "[]", "{", "{} {}", "{'a':1}", "{\"a\":\"\xff\"}" };
        struct rig *rig = *state;
        CLEANUP(buffer_clear) struct buffer huge = { 0 };

        for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
                assert_int_equal(call(rig, bad[i], PMUD_FOREVER), -EINVAL);
                assert_string_equal(pmud_error_kind(rig->error), "invalid_params");
        }

        buffer_add_format(&huge, "{\"a\":\"%*s\"}", (1 << 20) - 10, "");
        assert_int_equal(call(rig, huge.data, PMUD_FOREVER), -EDQUOT);
        assert_int_equal(poll(&(struct pollfd){ rig->daemon_fd, POLLIN }, 1, 0), 0);
}

static void a_daemon_that_never_reads_cannot_block_a_call(void **state)
{
        struct rig *rig = *state;
        CLEANUP(buffer_clear) struct buffer large = { 0 };

        setsockopt(pmud_connection_fd(rig->connection), SOL_SOCKET, SO_SNDBUF, &(int){ 4096 },
                   sizeof(int));
        buffer_add_format(&large, "{\"a\":\"%*s\"}", 500000, "");
        assert_int_equal(call(rig, large.data, 10), -ETIMEDOUT);
        assert_int_equal(call(rig, NULL, PMUD_FOREVER), -ECONNRESET);
}

static void a_hang_up_raises_no_signal_and_spares_earlier_replies(void **state)
{
        struct rig *rig = *state;
        uint64_t id = ask(rig);

        say(rig, REPLY(1, "1"));
        close(steal_fd(rig->daemon_fd));

        assert_int_equal(call(rig, NULL, PMUD_FOREVER), -ECONNRESET);
        assert_string_equal(pmud_error_kind(rig->error), "disconnected");
        assert_int_equal(receive(rig, id), 0);
}

static void a_refusal_of_the_connection_answers_every_call(void **state)
{
        struct rig *rig = *state;

        say(rig, "{\"id\":null,\"error\":{\"message\":\"no\",\"data\":{\"kind\":\"denied\"}}}\n");
        close(steal_fd(rig->daemon_fd));

        for (int i = 0; i < 2; i++) {
                assert_int_equal(call(rig, NULL, PMUD_FOREVER), -EACCES);
                assert_string_equal(pmud_error_message(rig->error), "no");
                assert_null(pmud_error_hint(rig->error));
        }
}

static void another_protocol_is_told_from_a_hang_up(void **state)
{
        struct rig *rig = *state;

        say(rig, "HTTP/1.1 400 Bad Request\r\n");
        assert_int_equal(call(rig, NULL, PMUD_FOREVER), -EPROTO);
        assert_string_equal(pmud_error_kind(rig->error), "protocol");
}

static void without_a_daemon_the_error_names_the_socket(void **state)
{
        struct rig *rig = *state;
        struct pmud_connection *none = NULL;

        assert_int_equal(pmud_connect(&none, NULL, 0, &rig->error), -ECONNREFUSED);
        assert_null(none);
        assert_string_equal(pmud_error_kind(rig->error), "no_daemon");
        assert_contains(pmud_error_message(rig->error), getenv("PMUD_SOCKET"));
        assert_contains(pmud_error_hint(rig->error), "systemctl start pmud");
        assert_null(pmud_error_data(rig->error));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, rig_setup, rig_teardown)

int main(void)
{
        const struct CMUnitTest tests[] = {
                TEST(a_request_is_one_line_of_json_rpc),
                TEST(a_result_arrives_byte_for_byte_however_it_is_cut),
                TEST(an_error_has_kind_message_hint_and_data),
                TEST(replies_are_matched_by_id_and_notifications_are_kept),
                TEST(a_late_reply_is_not_taken_for_the_next_calls),
                TEST(descriptors_stay_with_their_own_reply),
                TEST(descriptors_that_find_no_room_fail_the_call),
                TEST(params_that_the_daemon_could_not_answer_are_not_sent),
                TEST(a_daemon_that_never_reads_cannot_block_a_call),
                TEST(a_hang_up_raises_no_signal_and_spares_earlier_replies),
                TEST(a_refusal_of_the_connection_answers_every_call),
                TEST(another_protocol_is_told_from_a_hang_up),
                TEST(without_a_daemon_the_error_names_the_socket),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
