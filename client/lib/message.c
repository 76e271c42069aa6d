/*
 * The envelope is cut apart, not parsed: a result of many megabytes reaches the caller byte for
 * byte, and is parsed once, by the caller's own JSON library.
 */
#include "client/lib/message.h"

#include "proto/framer.h"

static char *skip_spaces(char *text)
{
        return text + strspn(text, " \t\r");
}

/* To the comma or brace that follows the value. NULL if there is none. */
static char *skip_value(char *text)
{
        for (size_t depth = 0; text && *text;) {
                if (*text == '"') {
                        text = framer_skip_string(text);
                        continue;
                }
                if (depth == 0 && (*text == ',' || *text == '}'))
                        return text;
                if (*text == '{' || *text == '[')
                        depth++;
                else if (*text == '}' || *text == ']')
                        depth--;
                text++;
        }
        return NULL;
}

/* Ends the string at text where its closing quote stood, and returns what follows. */
static char *cut_string(char *text)
{
        char *end = framer_skip_string(text);

        if (end)
                end[-1] = '\0';
        return end;
}

static int take_member(struct pmud_message *message, const char *key, char *value)
{
        if (string_equal(key, "id")) {
                message->id = strtoull(value, NULL, 10);
        } else if (string_equal(key, "method")) {
                if (!cut_string(value))
                        return -EPROTO;
                message->method = value + 1;
        } else if (string_equal(key, "result") || string_equal(key, "params") ||
                   string_equal(key, "error")) {
                message->failed = string_equal(key, "error");
                message->json = value;
        }
        return 0;
}

static int open_envelope(struct pmud_message *message)
{
        char *text = skip_spaces(message->line);

        if (*text != '{')
                return -EPROTO;

        for (bool more = true; more;) {
                char *key = skip_spaces(text + 1);

                text = cut_string(key);
                if (!text || *skip_spaces(text) != ':')
                        return -EPROTO;

                char *value = skip_spaces(skip_spaces(text) + 1);
                text = skip_value(value);
                if (!text || text == value)
                        return -EPROTO;

                more = *text == ',';
                *text = '\0';
                if (take_member(message, key + 1, value) < 0)
                        return -EPROTO;
        }
        return message->json ? 0 : -EPROTO;
}

int message_new(struct pmud_message **ret, const char *line, size_t size)
{
        CLEANUP(pmud_message_free)
        struct pmud_message *message = malloc(sizeof(*message) + size + 1);
        if (!message)
                return -ENOMEM;

        *message = (struct pmud_message){ .size = size };
        memcpy(message->line, line, size);
        message->line[size] = '\0';

        int r = open_envelope(message);
        if (r < 0)
                return r;

        *ret = steal(message);
        return 0;
}

void descriptors_add(struct descriptors *descriptors, int fd)
{
        int *slot = ARRAY_APPEND(descriptors->fds, descriptors->n_fds);

        if (slot) {
                *slot = fd;
        } else {
                close(fd);
                descriptors->truncated = true;
        }
}

void descriptors_close(struct descriptors *descriptors)
{
        for (size_t i = 0; i < descriptors->n_fds; i++)
                close_cleanup(&descriptors->fds[i]);
        free(descriptors->fds);
        *descriptors = (struct descriptors){ 0 };
}

void pmud_message_free(struct pmud_message *message)
{
        if (!message)
                return;
        descriptors_close(&message->descriptors);
        free(message);
}

const char *pmud_message_json(const struct pmud_message *message)
{
        return message->json;
}

const char *pmud_message_method(const struct pmud_message *message)
{
        return message->method;
}

size_t pmud_message_n_fds(const struct pmud_message *message)
{
        return message->descriptors.n_fds;
}

int pmud_message_take_fd(struct pmud_message *message, size_t index)
{
        if (index >= message->descriptors.n_fds || message->descriptors.fds[index] < 0)
                return -EBADF;
        return steal_fd(message->descriptors.fds[index]);
}
