/* A request's way in: the framer, json-c, the methods' params and the config. */
#include <assert.h>

#include "daemon/config/json.h"
#include "daemon/rpc/methods/table.h"

/* However the bytes are cut up, the framer must come to the same verdict. */
static int frame(struct framer *whole, const char *text, size_t size)
{
        struct framer cut = { 0 };
        struct error err = { 0 };
        int r = 0;

        for (size_t n = 0; r == 0; n = MIN(n + 1 + size % 5, size))
                r = framer_scan(&cut, text, n, n == size, &err);

        int verdict = framer_scan(whole, text, size, true, &err);
        assert(verdict == r && whole->size == cut.size && whole->n_values == cut.n_values);
        return verdict;
}

static void check_config(json_object *object)
{
        CLEANUP(config_free) struct config *config = NULL;
        CLEANUP(config_free) struct config *stored = NULL;
        struct error err = { 0 };

        if (config_from_json(&config, object, &err) < 0)
                return;

        int r = config_from_text(&stored, config->text, &err);
        assert(r == 0 && string_equal(stored->text, config->text));
}

static void check_request(json_object *request)
{
        json_object *params = field_get(request, "params");
        const struct method *method;
        struct error err = { 0 };

        if (method_find(&method, field_text(request, "method") ?: "", &err) < 0 ||
            fields_check(method->params, params, "", &err) < 0) {
                assert(err.message[0] && err.hint[0]);
                return;
        }

        params_session(params);
        field_time_us(params, "since");
        check_config(field_get(params, "config"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
        const char *text = (const char *)data;
        struct framer framer = { 0 };

        if (frame(&framer, text, size) < 0 || text[0] != '{' || framer.flaw)
                return 0;

        json_tokener *tokener = json_tokener_new_ex(LIMIT_REQUEST_DEPTH + 1);
        CLEANUP(json_object_put)
        json_object *request = json_tokener_parse_ex(tokener, text, (int)framer.size);
        json_tokener_free(tokener);

        assert(request);
        check_request(request);
        return 0;
}
