#include "daemon/model/field.h"

uint64_t member_number(const struct field *field, const void *object)
{
        const void *member = member_at(field, object);
        uint64_t number;

        if (field->size == sizeof(bool))
                return *(const bool *)member;
        if (field->size == sizeof(uint32_t))
                return *(const uint32_t *)member;
        memcpy(&number, member, sizeof(number));
        return number;
}

void member_set_number(const struct field *field, void *object, uint64_t number)
{
        void *member = member_at(field, object);

        if (field->size == sizeof(bool))
                *(bool *)member = number;
        else if (field->size == sizeof(uint32_t))
                *(uint32_t *)member = (uint32_t)number;
        else
                memcpy(member, &number, sizeof(number));
}

static size_t *member_count(const struct field *field, const void *object)
{
        return (size_t *)((char *)object + field->count_offset);
}

size_t member_length(const struct field *field, const void *object)
{
        return field->count_offset ? *member_count(field, object) : 0;
}

void *member_item(const struct field *field, const void *object, size_t index)
{
        return (char *)*(void **)member_at(field, object) + index * field->size;
}

void *member_append(const struct field *field, void *object)
{
        return array_append(member_at(field, object), member_count(field, object), field->size);
}

void members_clear(const struct field *fields, void *object)
{
        FIELDS_FOREACH(field, fields) {
                for (size_t i = 0; i < member_length(field, object); i++)
                        members_clear(field->fields, member_item(field, object, i));
                if (field->type == FIELD_OBJECT)
                        members_clear(field->fields, member_at(field, object));
                else if (field->type == FIELD_TEXT || field->count_offset)
                        free(*(void **)member_at(field, object));
        }
}

static int list_unshare(const struct field *field, void *object)
{
        size_t n_items = member_length(field, object);
        const char *items = steal(*(void **)member_at(field, object));
        int r = 0;

        *member_count(field, object) = 0;
        for (size_t i = 0; r == 0 && i < n_items; i++) {
                void *item = member_append(field, object);

                r = item ? members_unshare(field->fields,
                                           memcpy(item, items + i * field->size, field->size))
                         : -ENOMEM;
        }
        return r;
}

int members_unshare(const struct field *fields, void *object)
{
        int r = 0;

        FIELDS_FOREACH(field, fields) {
                if (field->type == FIELD_OBJECT) {
                        r = members_unshare(field->fields, member_at(field, object)) ?: r;
                } else if (field->count_offset) {
                        r = list_unshare(field, object) ?: r;
                } else if (field->type == FIELD_TEXT) {
                        const char *shared = steal(*member_text(field, object));

                        r = string_set(member_text(field, object), shared) ?: r;
                }
        }
        return r;
}
