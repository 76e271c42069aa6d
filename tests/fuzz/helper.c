/*
 * Sends the helper's side of a channel what a subverted daemon might. An input is a byte that picks
 * the lane and the number of descriptors, then a request, whose missing end is zeros.
 */
#include <assert.h>
#include <sys/socket.h>

#include "daemon/priv/channel.h"

enum {
        PROBE_TYPE = 8
};

static bool path_climbs(const char *path)
{
        size_t length = strlen(path);

        return strstr(path, "/../") || (length >= 3 && string_equal(path + length - 3, "/.."));
}

static void check_event(const struct perf_event_attr *attr)
{
        assert(attr->type != PROBE_TYPE && attr->size == sizeof(*attr) && !attr->sigtrap);
        assert(!(attr->sample_type & (PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER |
                                      PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR)));
}

static void check_path(const char *path)
{
        char once[PATH_MAX];
        char twice[PATH_MAX];

        if (path_normalize(once, path) < 0)
                return;
        assert(!path_climbs(once) && !strstr(once, "//"));
        assert(path_normalize(twice, once) == 0 && string_equal(once, twice));
}

/* What passes the check is not carried out: it would act on the machine that runs the fuzzer. */
static void check_accepted(const struct priv_request *request)
{
        if (request->operation == OPERATION_OPEN_EVENT)
                check_event(&request->event.attr);
        if (request->operation == OPERATION_OPEN_TRACING)
                assert(request->file.path[0] != '/' && !path_climbs(request->file.path));
        if (request->operation == OPERATION_OPEN_OBJECT)
                check_path(request->file.path);
}

static void check_refused(struct executor *executor, const void *message, size_t size)
{
        struct channel channel;
        int32_t result = 0;

        CLEANUP(close) int far = channel_open(&channel, 1000);
        CLEANUP(close) int near = channel.fd;
        assert(send(near, message, size, 0) == (ssize_t)size);
        assert(channel_serve(far, executor) == 0);
        assert(recv(near, &result, sizeof(result), 0) == sizeof(result) && result < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        struct priv_request request;

        if (size < 2)
                return 0;

        struct executor executor = {
                .channel = (data[0] & 3) % N_CHANNELS,
                .probe_types = { PROBE_TYPE, -1 },
                .forbids_stack_copies = true,
                .tracing_fd = -1,
        };
        memset(&request, 0, sizeof(request));
        memcpy(&request, data + 1, MIN(size - 1, sizeof(request)));

        struct priv_call call = { .request = &request, .n_fds = data[0] >> 2 & 3 };
        if (executor_check(&executor, &call) == 0)
                check_accepted(&request);
        else if (call.n_fds == 0)
                check_refused(&executor, &request, sizeof(request));

        if (size - 1 != sizeof(request))
                check_refused(&executor, data + 1, size - 1);
        return 0;
}
