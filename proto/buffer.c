#include "proto/buffer.h"

#include <fcntl.h>
#include <stdarg.h>

enum {
        MIN_CAPACITY = 128,
        MAX_VARINT_BYTES = 10,
        READ_BYTES = 4096,
};

void buffer_clear(struct buffer *buffer)
{
        free(buffer->data);
        *buffer = (struct buffer){ 0 };
}

char *buffer_reserve(struct buffer *buffer, size_t size)
{
        if (buffer->failed || size > SIZE_MAX / 4 - buffer->size) {
                buffer->failed = true;
                return NULL;
        }

        if (buffer->size + size >= buffer->capacity) {
                size_t capacity = MAX(buffer->size + size + 1, buffer->capacity * 2);
                capacity = MAX(capacity, MIN_CAPACITY);

                char *data = realloc(buffer->data, capacity);
                if (!data) {
                        buffer->failed = true;
                        return NULL;
                }
                data[buffer->size] = '\0';
                buffer->data = data;
                buffer->capacity = capacity;
        }
        return buffer->data + buffer->size;
}

void buffer_resize(struct buffer *buffer, size_t size)
{
        if (!buffer->data)
                return;
        buffer->size = size;
        buffer->data[size] = '\0';
}

void buffer_drop_front(struct buffer *buffer, size_t size)
{
        if (size == 0)
                return;
        memmove(buffer->data, buffer->data + size, buffer->size - size);
        buffer_resize(buffer, buffer->size - size);
}

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
        char *end = buffer_reserve(buffer, size);
        if (!end || size == 0)
                return;

        memcpy(end, data, size);
        buffer_resize(buffer, buffer->size + size);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
        buffer_add(buffer, text, strlen(text));
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
        va_list arguments;

        for (size_t room = MIN_CAPACITY / 2;;) {
                char *end = buffer_reserve(buffer, room);
                if (!end)
                        return;

                va_start(arguments, format);
                int size = vsnprintf(end, room + 1, format, arguments);
                va_end(arguments);

                if (size < 0) {
                        buffer->failed = true;
                        return;
                }
                if ((size_t)size <= room) {
                        buffer->size += (size_t)size;
                        return;
                }
                room = (size_t)size;
        }
}

void buffer_add_varint(struct buffer *buffer, uint64_t value)
{
        bool has_room = buffer->size + MAX_VARINT_BYTES < buffer->capacity && !buffer->failed;
        size_t size = 0;

        if (!has_room && !buffer_reserve(buffer, MAX_VARINT_BYTES))
                return;

        uint8_t *end = (uint8_t *)buffer->data + buffer->size;
        for (; value >= 0x80; value >>= 7)
                end[size++] = (uint8_t)(value | 0x80);
        end[size++] = (uint8_t)value;
        buffer_resize(buffer, buffer->size + size);
}

int buffer_add_file(struct buffer *buffer, int fd, size_t max_size)
{
        for (size_t total = 0; total <= max_size;) {
                size_t room = MAX(total, READ_BYTES);
                char *end = buffer_reserve(buffer, room);
                if (!end)
                        return -ENOMEM;

                ssize_t size = TEMP_FAILURE_RETRY(read(fd, end, room));
                if (size <= 0)
                        return size < 0 ? -errno : 0;
                buffer_resize(buffer, buffer->size + (size_t)size);
                total += (size_t)size;
        }
        return -EFBIG;
}

int buffer_add_path(struct buffer *buffer, const char *path, int flags, size_t max_size)
{
        CLEANUP(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | flags);

        return fd < 0 ? -errno : buffer_add_file(buffer, fd, max_size);
}

char *buffer_steal(struct buffer *buffer)
{
        char *text = buffer_reserve(buffer, 0) ? steal(buffer->data) : NULL;

        buffer_clear(buffer);
        return text;
}

const void *cursor_take(struct cursor *cursor, size_t size)
{
        const uint8_t *data = cursor->data;

        if (cursor->failed || size > cursor->size) {
                cursor->failed = true;
                return NULL;
        }
        if (size > 0)
                cursor->data += size;
        cursor->size -= size;
        return data;
}

uint64_t cursor_varint(struct cursor *cursor)
{
        uint64_t value = 0;

        for (unsigned shift = 0; shift < 64; shift += 7) {
                const uint8_t *byte = cursor_take(cursor, 1);
                if (!byte)
                        return 0;

                value |= (uint64_t)(*byte & 0x7f) << shift;
                if (*byte < 0x80)
                        return value;
        }
        cursor->failed = true;
        return 0;
}

const char *cursor_text(struct cursor *cursor)
{
        size_t length = cursor->size > 0 ? strnlen((const char *)cursor->data, cursor->size) : 0;

        return cursor_take(cursor, length + 1);
}
