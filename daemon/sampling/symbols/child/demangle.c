/* Without this it would declare basename() anew. It brings an ARRAY_SIZE of its own, too. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#undef ARRAY_SIZE

#include "daemon/sampling/format/names.h"
#include "daemon/sampling/symbols/child/demangle.h"

void buffer_add_demangled(struct buffer *out, const char *name)
{
        /* A stub's suffix is no part of the mangled name. */
        const char *suffix = strchrnul(name, '@');
        CLEANUP(free) char *plain = strndup(name, (size_t)(suffix - name));
        CLEANUP(free)
        char *demangled = plain ? cplus_demangle(plain, DMGL_AUTO | DMGL_PARAMS) : NULL;
        size_t start = out->size;

        buffer_add_format(out, "%s%s", demangled ?: name, demangled ? suffix : "");
        if (!out->failed)
                buffer_resize(out, MIN(out->size, start + SYMBOL_MAX_NAME_BYTES - 1));
        buffer_add(out, "", 1);
}
