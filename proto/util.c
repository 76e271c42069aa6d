#include "proto/util.h"

#include <ctype.h>

void *array_append(void *array, size_t *n, size_t element_size)
{
        char *elements;

        memcpy(&elements, array, sizeof(elements));
        if ((*n & (*n - 1)) == 0) {
                elements = reallocarray(elements, *n ? *n * 2 : 1, element_size);
                if (!elements)
                        return NULL;
                memcpy(array, &elements, sizeof(elements));
        }
        return memset(elements + (*n)++ * element_size, 0, element_size);
}

int string_set(char **target, const char *text)
{
        char *copy = text ? strdup(text) : NULL;
        if (text && !copy)
                return -ENOMEM;

        free(*target);
        *target = copy;
        return 0;
}

int name_find(const char *const *names, size_t n_names, const char *name)
{
        for (size_t i = 0; i < n_names; i++)
                if (names[i] && string_equal(names[i], name))
                        return (int)i;
        return -1;
}

int number_parse(const char *text, uint64_t *ret)
{
        bool hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
        char *end;

        if (!isdigit((unsigned char)text[0]))
                return -EINVAL;

        errno = 0;
        uint64_t value = strtoull(text, &end, hex ? 16 : 10);
        if (*end)
                return -EINVAL;
        if (errno)
                return -ERANGE;

        *ret = value;
        return 0;
}

uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
        const uint8_t *bytes = data;

        for (size_t i = 0; i < size; i++)
                hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
        return hash;
}
