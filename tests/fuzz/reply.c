/* libpmud's reading of one line from the daemon. */
#include "client/lib/failure.h"
#include "client/lib/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(pmud_message_free) struct pmud_message *message = NULL;
        CLEANUP(pmud_error_free) struct pmud_error *error = NULL;

        if (message_new(&message, (const char *)data, size) < 0)
                return 0;

        const char *json = pmud_message_json(message);
        if (!memmem(data, size, json, strlen(json)))
                abort();
        if (message->failed && (failure_from_json(&error, json) >= 0 || !pmud_error_kind(error)))
                abort();
        return 0;
}
