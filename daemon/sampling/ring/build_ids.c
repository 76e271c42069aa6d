#include "daemon/sampling/ring/build_ids.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "daemon/sampling/ring/record.h"

enum {
        /* The middle one asks, so that one which does not comes after it in either order. */
        N_WATCHERS = 3,
};

static bool header_has_build_id(const struct perf_event_header *header)
{
        return header->type == PERF_RECORD_MMAP2 && (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
}

/* Maps a page of this program as code, and counts the records of that which are marked. */
static unsigned ring_count_marks(struct ring *ring)
{
        CLEANUP(close) int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
        CLEANUP(free) uint64_t *scratch = calloc(RING_MAX_RECORD_WORDS, sizeof(*scratch));
        void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
        unsigned n_marks = 0;
        uint64_t time_ns;

        if (code != MAP_FAILED)
                munmap(code, 1);
        ring_refresh(ring);
        while (scratch && ring_peek(ring, &time_ns))
                n_marks += header_has_build_id(ring_take(ring, scratch));
        return n_marks;
}

static bool kernel_marks_only_its_own(struct kernel *kernel)
{
        struct perf_event_attr attr = ring_attr_side_band();
        struct ring ring = { 0 };
        int fds[N_WATCHERS];
        size_t n_fds = 0;
        int r = 0;

        attr.disabled = 0;
        while (r >= 0 && n_fds < N_WATCHERS) {
                attr.build_id = n_fds == 1;
                r = kernel->event_open(kernel, &attr, (struct place){ -1, 0, -1 }, -1);
                if (r < 0)
                        break;

                int fd = fds[n_fds++] = r;
                r = ring.control ? kernel->event_control(kernel, fd, PERF_EVENT_IOC_SET_OUTPUT,
                                                         (unsigned long)fds[0])
                                 : ring_map(&ring, kernel, fd, 4 * (size_t)getpagesize());
        }

        bool is_sound = r >= 0 && ring_count_marks(&ring) == 1;
        ring_unmap(&ring, kernel);
        while (n_fds > 0)
                kernel->event_close(kernel, fds[--n_fds]);
        return is_sound;
}

bool kernel_gives_build_ids(struct kernel *kernel)
{
        if (kernel->build_ids == BUILD_IDS_UNKNOWN)
                kernel->build_ids =
                        kernel_marks_only_its_own(kernel) ? BUILD_IDS_SOUND : BUILD_IDS_AVOIDED;
        return kernel->build_ids == BUILD_IDS_SOUND;
}

const struct perf_event_header *
record_without_build_id(const struct perf_event_header *header,
                        uint64_t scratch[static RING_MAX_RECORD_WORDS])
{
        if (!header_has_build_id(header))
                return header;

        struct perf_event_header *copy = memmove(scratch, header, header->size);
        copy->misc &= ~PERF_RECORD_MISC_MMAP_BUILD_ID;
        return copy;
}
