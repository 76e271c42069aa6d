/*
 * The fields of an object, as a table: what each may hold, and where a struct keeps it. Checking,
 * reading, writing, copying and freeing all go by such tables.
 */
#pragma once

#include "proto/util.h"

enum field_type {
        FIELD_FLAG,
        /* Whole, from min to max. */
        FIELD_NUMBER,
        /* A double. Configs have none. */
        FIELD_REAL,
        /* From min to max bytes. */
        FIELD_TEXT,
        /* One of the first max choices. A struct keeps its index. */
        FIELD_CHOICE,
        FIELD_TIME,
        FIELD_CPUS,
        FIELD_CURSOR,
        FIELD_SESSION,
        FIELD_LABELS,
        /* Of up to max items. */
        FIELD_ARRAY,
        FIELD_OBJECT,
};

/* A table ends in a field without a name. */
struct field {
        const char *name;
        enum field_type type;
        uint64_t min;
        uint64_t max;
        bool required;
        const char *const *choices;
        /* For when it is wrong or missing. */
        const char *hint;

        /* Where a struct keeps it: see the macros below. For a list, the size is an item's. */
        size_t offset;
        size_t size;
        size_t count_offset;
        /* Those of an object, or of each item of a list. */
        const struct field *fields;

        /* The rest is for configs. What a flag, a number or a choice is when it is not given. */
        uint64_t fallback;
        /* A bit for each target_kind that it goes with. Every field of a target has one. */
        unsigned targets;
        /* A [session] of pmud.conf may set it. */
        bool in_conf;
        /* It may change after a session's first run. Such fields come last. */
        bool may_change;
        /*
         * It is written back even at its fallback. Never for a new field: a stored config must keep
         * its text, by which an always-on session is recognized after an upgrade.
         */
        bool always_written;
};

#define CHOICE_OF(names) FIELD_CHOICE, .max = ARRAY_SIZE(names), .choices = (names)
#define MEMBER(type, member)                                                                       \
        .offset = offsetof(struct type, member), .size = sizeof(((struct type *)0)->member)
/* An array that grows by ARRAY_APPEND, and is counted by n_MEMBER. */
#define LIST_MEMBER(type, member, item_fields)                                                     \
        .offset = offsetof(struct type, member), .size = sizeof(*((struct type *)0)->member),      \
        .count_offset = offsetof(struct type, n_##member), .fields = (item_fields)

#define FIELDS_FOREACH(each, table) for (const struct field *each = (table); each->name; each++)

static inline void *member_at(const struct field *field, const void *object)
{
        return (char *)object + field->offset;
}

static inline char **member_text(const struct field *field, const void *object)
{
        return member_at(field, object);
}

/* For a flag, a number, a choice or the bits of a real. */
uint64_t member_number(const struct field *field, const void *object);
void member_set_number(const struct field *field, void *object, uint64_t number);

/* For a list. Appending gives a zeroed item, or NULL without memory. */
size_t member_length(const struct field *field, const void *object);
void *member_item(const struct field *field, const void *object, size_t index);
void *member_append(const struct field *field, void *object);

/* Frees the texts and lists of a struct. */
void members_clear(const struct field *fields, void *object);
/* After an assignment, gives the copy its own texts and lists. Even on failure it shares none. */
int members_unshare(const struct field *fields, void *object);
/* Appends a copy of item to a list, as ARRAY_APPEND does. */
#define APPEND_COPY(fields, array, n, item)                                                        \
        ({                                                                                         \
                __typeof__(array) copy_ = ARRAY_APPEND(array, n);                                  \
                copy_ ? (*copy_ = *(item), members_unshare(fields, copy_)) : -ENOMEM;              \
        })
