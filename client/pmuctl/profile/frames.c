#include "client/pmuctl/profile/frames.h"

#include "client/pmuctl/base/memory.h"

void profile_resolve_frames(struct json_object *page)
{
        struct json_object *frames = field(page, "frames");

        if (!json_object_is_type(frames, json_type_array))
                return;

        FIELD_FOREACH(row, page, "rows") {
                struct json_object *stack = field(row, "frames");

                for (size_t i = field_length(row, "frames"); i-- > 0;) {
                        size_t index = json_object_get_uint64(json_object_array_get_idx(stack, i));
                        struct json_object *frame = json_object_array_get_idx(frames, index);

                        if (json_object_array_put_idx(stack, i, json_object_get(frame)) < 0)
                                exit_no_memory();
                }
        }
        json_object_object_del(page, "frames");
}
