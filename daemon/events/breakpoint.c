#include "daemon/events/known.h"

#include <linux/hw_breakpoint.h>
#include <strings.h>

#define PREFIX "mem:"

bool breakpoint_is_named(const char *text)
{
        return strncasecmp(text, PREFIX, strlen(PREFIX)) == 0;
}

static uint32_t access_parse(const char *text)
{
        if (!text || string_equal(text, "rw") || string_equal(text, "wr"))
                return HW_BREAKPOINT_RW;
        if (string_equal(text, "r"))
                return HW_BREAKPOINT_R;
        if (string_equal(text, "w"))
                return HW_BREAKPOINT_W;
        return string_equal(text, "x") ? HW_BREAKPOINT_X : HW_BREAKPOINT_EMPTY;
}

static int refuse(const char *name, const char *fault, struct error *err)
{
        error_hint(err, "Write mem:ADDRESS[/LENGTH][:ACCESS], such as mem:0x601040/8:w.");
        return error_set(err, ERROR_INVALID_PARAMS, "breakpoint '%s': %s", name, fault);
}

int breakpoint_parse(struct perf_event_attr *ret, const char *name, struct error *err)
{
        CLEANUP(free) char *copy = strdup(name + strlen(PREFIX));
        if (!copy)
                return error_no_memory(err);

        char *access_text = copy;
        char *length_text = strsep(&access_text, ":");
        const char *address_text = strsep(&length_text, "/");
        uint32_t access = access_parse(access_text);
        uint64_t length = access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
        uint64_t address;

        if (number_parse(address_text, &address) < 0)
                return refuse(name, "the address is not a 64-bit number", err);
        if (access == HW_BREAKPOINT_EMPTY)
                return refuse(name, "the access is not r, w, rw or x", err);
        if ((length_text && number_parse(length_text, &length) < 0) ||
            length > HW_BREAKPOINT_LEN_8 || __builtin_popcountll(length) != 1)
                return refuse(name, "the length is not 1, 2, 4 or 8", err);
        if (access != HW_BREAKPOINT_X && (address & (length - 1)))
                return refuse(name, "the address is not a multiple of the length", err);

        *ret = (struct perf_event_attr){
                .type = PERF_TYPE_BREAKPOINT,
                .bp_type = access,
                .bp_addr = address,
                .bp_len = length,
        };
        return 0;
}
