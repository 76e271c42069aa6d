#include "daemon/sampling/profile/keys.h"

#include "daemon/sampling/format/texts.h"

static const struct key {
        const char *name;
        enum profile_kind kind;
        unsigned owner_key;
        /* Of two keys of code, the finer stands for both. Two that are as fine do not combine. */
        unsigned fineness;
} all_keys[] = {
        { "command", PROFILE_BY_OWNER, KEY_COMMAND },
        { "process", PROFILE_BY_OWNER, KEY_PROCESS },
        { "thread", PROFILE_BY_OWNER, KEY_THREAD },
        { "cgroup", PROFILE_BY_OWNER, KEY_CGROUP },
        { "object", PROFILE_BY_OBJECT, .fineness = 1 },
        { "symbol", PROFILE_BY_SYMBOL, .fineness = 2 },
        { "line", PROFILE_BY_LINE, .fineness = 3 },
        { "stack", PROFILE_BY_STACK, .fineness = 3 },
        { "caller", PROFILE_BY_CALLER, .fineness = 3 },
        { "callee", PROFILE_BY_CALLEE, .fineness = 3 },
};

static const struct key *find_key(const char *name, size_t length)
{
        for (const struct key *key = all_keys; key < all_keys + ARRAY_SIZE(all_keys); key++)
                if (strlen(key->name) == length && memcmp(key->name, name, length) == 0)
                        return key;
        return NULL;
}

int keys_parse(const char *list, enum profile_kind *ret_kind, unsigned *ret_owner_keys,
               struct error *err)
{
        const struct key *finest = &all_keys[0];

        *ret_owner_keys = 0;
        do {
                size_t length = strcspn(list, ",");
                const struct key *key = find_key(list, length);

                if (!key) {
                        error_hint(err, "The keys are symbol, line, object, stack, caller, callee, "
                                        "command, process, thread and cgroup.");
                        return error_set(err, ERROR_INVALID_PARAMS, "'by' has no key '%.*s'",
                                         (int)length, list);
                }
                if (key->fineness > 0 && key->fineness == finest->fineness && key != finest)
                        return error_set(err, ERROR_INVALID_PARAMS,
                                         "'by' cannot have both '%s' and '%s'", finest->name,
                                         key->name);
                *ret_owner_keys |= key->owner_key;
                finest = key->fineness > finest->fineness ? key : finest;
                list += length;
        } while (*list++ == ',');

        *ret_kind = finest->kind;
        return 0;
}

struct row_owner owner_of_task(const struct segment_view *segment, uint32_t number, unsigned keys)
{
        const struct task *task = TABLE_AT(&segment->dictionary->tasks, struct task, number);

        return (struct row_owner){
                .process = keys & (KEY_COMMAND | KEY_PROCESS | KEY_THREAD) ? task->process : NULL,
                .cgroup =
                        keys & KEY_CGROUP ? names_find_cgroup(segment->names, task->cgroup) : NULL,
                .pid = keys & (KEY_PROCESS | KEY_THREAD) ? task->pid : 0,
                .tid = keys & KEY_THREAD ? task->tid : 0,
                .thread = keys & KEY_THREAD ? task->thread : NULL,
        };
}

struct row_owner owner_intern(struct row_owner owner, struct texts *texts)
{
        owner.process = texts_intern(texts, owner.process);
        owner.cgroup = texts_intern(texts, owner.cgroup);
        owner.thread = texts_intern(texts, owner.thread);
        return owner;
}

void frame_add_name(struct buffer *name, const struct frame *frame)
{
        const char *slash = frame->symbol ? NULL : strrchr(frame->object, '/');

        if (frame->file && !frame->symbol && !frame->has_offset) {
                buffer_add_format(name, "%s:%" PRIu32, basename(frame->file), frame->line);
                return;
        }
        buffer_add_text(name, frame->symbol ?: slash ? slash + 1 : frame->object);
        if (!frame->symbol && frame->has_offset)
                buffer_add_format(name, "+0x%" PRIx64, frame->offset);
}

bool frame_has_name(const struct frame *frame, const char *name)
{
        CLEANUP(buffer_clear) struct buffer shown = { 0 };
        size_t length = strlen(name);

        if (frame->symbol)
                return strncmp(frame->symbol, name, length) == 0 &&
                       (frame->symbol[length] == '\0' || frame->symbol[length] == '(');

        frame_add_name(&shown,
                       &(struct frame){ frame->object, .offset = frame->entry ?: frame->offset,
                                        .has_offset = frame->has_offset });
        return string_equal(shown.data, name);
}
