/* Counts page faults per row. Without a daemon it says so, and does its work all the same. */
#include <inttypes.h>
#include <pmud.h>
#include <stdio.h>

static volatile char rows[1000][4096];

int main(void)
{
        struct pmud_self_options options = {
                .size = sizeof(options),
                .events = "page-faults,task-clock",
                .name = "rows",
        };
        struct pmud_error *error = NULL;
        struct pmud_thread *thread = NULL;
        struct pmud_region *fill = NULL;
        struct pmud_count counts[2];
        struct pmud_self *self;

        if (pmud_self_open(&self, &options, &error) < 0 ||
            pmud_thread_open(&thread, self, &error) < 0 ||
            pmud_region_get(&fill, thread, "fill", &error) < 0) {
                fprintf(stderr, "not measuring: %s\n", pmud_error_message(error));
                pmud_error_free(error);
        }

        for (int batch = 0; batch < 10; batch++) {
                pmud_region_begin(fill);
                for (int row = 0; row < 100; row++)
                        rows[batch * 100 + row][0] = 1;
                pmud_region_end(fill, 100);
        }

        if (pmud_read(thread, counts, 2, NULL) == 0 && counts[0].quality == PMUD_QUALITY_EXACT)
                printf("%" PRIu64 " page faults\n", counts[0].raw);
        pmud_self_close(self, NULL);
        return 0;
}
