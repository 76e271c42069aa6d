#include "tests/unit/unit.h"

#include "daemon/config/json.h"

/* json-c takes single quotes, which keeps these readable. */
#define ALL "'target':{'cpus':'all'}"

static struct config *decode(const char *text)
{
        struct config *config = NULL;
        struct error err = { 0 };

        if (config_from_text(&config, text, &err) < 0)
                fail_msg("%s: %s", text, err.message);
        return config;
}

static void test_a_target_alone_gives_the_defaults(void **state)
{
        CLEANUP(config_free) struct config *config = decode("{'target':{'pid':7},'name':null}");

        assert_true(config->default_events && config->target.children);
        assert_int_equal(config->target.id, 7);
        assert_int_equal(config->interval_ms, 1000);
        assert_int_equal(config->claim, CLAIM_SHARED);
        assert_null(config->name);
}

static void test_every_field_survives_being_stored(void **state)
{
        CLEANUP(config_free)
        struct config *first = decode(
                "{'events':['a',{'event':'b','period':9223372036854775807,'pc':true,"
                "'callchain':true,'branches':true,'timebase':true},{'event':'c','frequency':99},"
                "{'event':'d','follow':false,'pinned':true}],'metrics':['ipc'],'auto_metrics':true,"
                "'target':{'pid':7,'on_exec':true,'children':false,'per_thread':true,"
                "'split_children':true},'interval_ms':10,'duration_ms':20,'claim':'exclusive',"
                "'fit':'rotate','slice_ms':30,'attached':true,'buffer_kb':64,'name':'n',"
                "'labels':{'k':'v\\n'},'command':'c'}");
        CLEANUP(config_free) struct config *config = decode(first->text);
        const struct event_request *events = config->events;
        const struct target *target = &config->target;

        assert_string_equal(config->text, first->text);
        assert_true(events[0].follow && !events[0].pinned && events[1].period == INT64_MAX);
        assert_true(events[1].pc && events[1].callchain && events[1].branches &&
                    events[1].timebase);
        assert_true(events[2].frequency_hz == 99 && !events[3].follow && events[3].pinned);
        assert_true(target->on_exec && !target->children && target->per_thread);
        assert_true(target->split_children && config->auto_metrics && config->attached);
        assert_true(config->interval_ms == 10 && config->duration_ms == 20);
        assert_true(config->slice_ms == 30 && config->buffer_kb == 64);
        assert_true(config->claim == CLAIM_EXCLUSIVE && config->fit == FIT_ROTATE);
        assert_string_equal(config->metrics[0], "ipc");
        assert_string_equal(config->name, "n");
        assert_string_equal(config->labels[0].value, "v\n");
        assert_string_equal(config->command, "c");
}

/* An upgrade knows an always-on session by this text, so a new field must not show in it. */
static void test_stored_texts_are_those_of_the_first_release(void **state)
{
        static const char *const texts[] = {
                "{\"metrics\":[],\"auto_metrics\":false,\"interval_ms\":1000,\"claim\":"
                "\"background\","
                "\"fit\":\"multiplex\",\"slice_ms\":100,\"attached\":false,\"name\":\"n\","
                "\"labels\":{},"
                "\"target\":{\"cpus\":\"all\"}}",
                "{\"events\":[\"a\",{\"event\":\"b\",\"period\":9,\"pc\":true,\"callchain\":true,"
                "\"branches\":true,\"timebase\":true},{\"event\":\"c\",\"pinned\":true,\"follow\":"
                "false}],"
                "\"metrics\":[\"ipc\"],\"auto_metrics\":true,\"interval_ms\":1,\"duration_ms\":2,"
                "\"claim\":\"shared\",\"fit\":\"exact\",\"slice_ms\":3,\"attached\":true,\"buffer_"
                "kb\":4,"
                "\"labels\":{\"k\":\"v\"},\"target\":{\"pid\":7,\"on_exec\":false,\"children\":"
                "true,"
                "\"per_thread\":false,\"split_children\":false},\"command\":\"\"}",
        };

        for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
                CLEANUP(config_free) struct config *config = decode(texts[i]);

                assert_string_equal(config->text, texts[i]);
        }
}

static void test_spelling_does_not_change_the_text(void **state)
{
        CLEANUP(config_free)
        struct config *a =
                decode("{'events':['cs'],'labels':{'a':'1','b':'2'},'target':{'cpus':'0-1'}}");
        CLEANUP(config_free)
        struct config *b =
                decode("{'target':{'cpus':'1, 0'},'interval_ms':1e3,'labels':{'b':'2','a':'1'},"
                       "'events':[{'event':'cs'}],'claim':'shared'}");

        assert_string_equal(a->text, b->text);
}

static void test_only_target_and_command_are_outside_the_hash(void **state)
{
        CLEANUP(config_free) struct config *first = decode("{" ALL "}");
        CLEANUP(config_free) struct config *moved = decode("{'target':{'tid':3},'command':'x'}");
        CLEANUP(config_free) struct config *changed = decode("{" ALL ",'labels':{'a':''}}");

        assert_int_equal(first->fixed_hash, moved->fixed_hash);
        assert_int_not_equal(first->fixed_hash, changed->fixed_hash);
}

static void test_no_events_is_not_the_default_events(void **state)
{
        CLEANUP(config_free)
        struct config *clear = decode("{" ALL ",'events':[],'claim':'exclusive','attached':true}");
        CLEANUP(config_free) struct config *stored = decode(clear->text);
        CLEANUP(config_free) struct config *metrics = decode("{" ALL ",'metrics':['ipc']}");

        assert_false(stored->default_events || metrics->default_events);
}

static void test_each_mistake_is_named_with_a_hint(void **state)
{
        static const char *const cases[][3] = {
                { "{}", "'config.target' is missing", "{\"pid\":N}" },
                { "{" ALL ",'interval':5}", "unknown field 'config.interval'", "'interval_ms'" },
                { "{" ALL ",'evnets':[]}", "'config.evnets'", "'events'" },
                { "{" ALL ",'interval_ms':0}", "from 1 to 3600000, not 0", "milliseconds" },
                { "{" ALL ",'interval_ms':-1}", "not -1", "." },
                { "{" ALL ",'interval_ms':1.5}", "not 1.5", "." },
                { "{" ALL ",'interval_ms':'10'}", "not \"10\"", "." },
                { "{" ALL ",'attached':1}", "true or false", "." },
                { "{" ALL ",'claim':'exclusiv'}", "\"shared\", \"exclusive\" or", "'exclusive'" },
                { "{" ALL ",'claim':'exclusive'}", "'attached' or 'duration_ms'", "." },
                { "{" ALL ",'events':'cs'}", "an array", "[\"cycles:u\"" },
                { "{" ALL ",'events':[]}", "is empty", "exclusive" },
                { "{" ALL ",'events':['cs',null]}", "'config.events[1]'", "." },
                { "{" ALL ",'events':[{'period':1}]}", "'config.events[0].event' is missing", "." },
                { "{" ALL ",'events':[{'event':'a','period':1,'frequency':1}]}", "both", "." },
                { "{" ALL ",'events':[{'event':'a','pc':true}]}", "not sampled", "'period'" },
                { "{" ALL ",'events':[{'event':'a','period':1,'follow':false}]}", "plain count",
                  "." },
                { "{" ALL ",'events':[{'event':'a','period':1,'timebase':true},"
                  "{'event':'b','period':1,'timebase':true}]}",
                  "more than one 'timebase'", "." },
                { "{" ALL ",'metrics':[1]}", "'config.metrics[0]'", "." },
                { "{" ALL ",'name':'last'}", "a number or 'last'", "." },
                { "{" ALL ",'name':'42'}", "a number or 'last'", "." },
                { "{" ALL ",'name':'7.2'}", "a number or 'last'", "." },
                { "{" ALL ",'labels':{'a':1}}", "strings", "." },
                { "{'target':{}}", "no target", "." },
                { "{'target':{'pid':1,'tid':1}}", "more than one target", "." },
                { "{'target':{'pid':0}}", "from 1", "." },
                { "{'target':{'pid':4294967297}}", "to 2147483647", "." },
                { "{'target':{'cpus':''}}", "list of CPUs", "." },
                { "{'target':{'self':false}}", "must be true", "." },
                { "{'target':{'tid':1,'per_thread':true}}", "only with a 'pid'", "." },
                { "{'target':{'self':true},'claim':'background'}", "'background'", "." },
                { "{'target':{'self':true},'events':[{'event':'a','period':1,'callchain':true}]}",
                  "'self' cannot", "." },
        };

        for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
                struct config *config = NULL;
                struct error err = { 0 };

                assert_int_equal(config_from_text(&config, cases[i][0], &err), -EINVAL);
                assert_int_equal(err.kind, ERROR_INVALID_PARAMS);
                assert_contains(err.message, cases[i][1]);
                assert_contains(err.hint, cases[i][2]);
        }
}

int main(void)
{
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(test_a_target_alone_gives_the_defaults),
                cmocka_unit_test(test_every_field_survives_being_stored),
                cmocka_unit_test(test_stored_texts_are_those_of_the_first_release),
                cmocka_unit_test(test_spelling_does_not_change_the_text),
                cmocka_unit_test(test_only_target_and_command_are_outside_the_hash),
                cmocka_unit_test(test_no_events_is_not_the_default_events),
                cmocka_unit_test(test_each_mistake_is_named_with_a_hint),
        };

        return cmocka_run_group_tests(tests, NULL, NULL);
}
