#include "daemon/model/trigger.h"

#include "daemon/model/config.h"

/* clang-format off */
const struct field trigger_fields[] = {
        { "name", FIELD_TEXT, 1, MAX_TRIGGER_NAME_BYTES, MEMBER(trigger_config, name), .required = true },
        { "when", FIELD_TEXT, 1, 1024, MEMBER(trigger_config, when), .required = true, .in_conf = true,
          .hint = "A condition looks like '[page-faults] / seconds > 50000'." },
        { "for", FIELD_NUMBER, 1, 1000000, MEMBER(trigger_config, n_intervals), .fallback = 1,
          .always_written = true, .in_conf = true, .hint = "It is a number of intervals in a row." },
        { "record", FIELD_TEXT, 1, LIMIT_EVENT_BYTES, MEMBER(trigger_config, record), .in_conf = true },
        /* No common timer divides it. */
        { "frequency", FIELD_NUMBER, 1, NS_PER_S, MEMBER(trigger_config, frequency_hz), .fallback = 1999,
          .always_written = true, .in_conf = true },
        { "duration_ms", FIELD_NUMBER, 1, 3600000, MEMBER(trigger_config, duration_ms), .fallback = 2000,
          .always_written = true },
        { "cooldown_ms", FIELD_NUMBER, 0, 86400000, MEMBER(trigger_config, cooldown_ms),
          .fallback = 600000, .always_written = true },
        { "max_per_day", FIELD_NUMBER, 1, MAX_FIRINGS_PER_DAY, MEMBER(trigger_config, max_per_day),
          .fallback = 24, .always_written = true, .in_conf = true },
        { 0 },
};
/* clang-format on */

void trigger_config_clear(struct trigger_config *config)
{
        members_clear(trigger_fields, config);
        free(config->session);
        *config = (struct trigger_config){ 0 };
}

bool trigger_config_equal(const struct trigger_config *a, const struct trigger_config *b)
{
        FIELDS_FOREACH(field, trigger_fields)
                if (field->type == FIELD_TEXT
                            ? !string_equal(*member_text(field, a), *member_text(field, b))
                            : member_number(field, a) != member_number(field, b))
                        return false;
        return string_equal(a->session, b->session);
}
