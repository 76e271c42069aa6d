/* The configuration file. */
#include "daemon/config/settings.h"

#include <assert.h>

#include "daemon/config/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        CLEANUP(settings_clear) struct settings settings = { 0 };
        struct error err = { 0 };

        if (settings_parse(&settings, "f", (const char *)data, size, &err) < 0) {
                assert(strncmp(err.message, "f:", 2) == 0);
                return 0;
        }

        for (size_t i = 0; i < settings.n_sessions; i++) {
                CLEANUP(config_free) struct config *stored = NULL;

                int r = config_from_text(&stored, settings.sessions[i]->text, &err);
                assert(r == 0 && string_equal(stored->text, settings.sessions[i]->text));
        }
        return 0;
}
