#include "daemon/platform/ftrace/ftrace_ring.h"

#include <fcntl.h>
#include <kbuffer.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"

// In the word after a page's time. kbuffer_missed_events overlooks it if the page opens with a time record.
#define EVENTS_WERE_MISSED (UINT32_C(1) << 31)

struct ftrace_ring {
    int fd;
    char *stats_path;
    struct kbuffer *parser;
    uint8_t *page;
    size_t page_size;
    struct ftrace_record record; // without bytes if the page is used up
    uint64_t whole_until_ns;
    // To compare with the kernel's own counts.
    uint64_t read_count, overwritten_count;
};

// The kernel's counts since the buffer was last cleared.
struct ring_stats {
    uint64_t read, overwritten;
};

static uint64_t stat_named(const char *text, const char *heading)
{
    const char *line = strstr(text, heading);
    return line ? strtoull(line + strlen(heading), NULL, 10) : 0;
}

static bool read_stats(const struct ftrace_ring *ring, struct ring_stats *stats)
{
    char text[512];
    if (!io_read_text(text, sizeof text, "%s", ring->stats_path))
        return false;
    *stats = (struct ring_stats){stat_named(text, "\nread events:"), stat_named(text, "\noverrun:")};
    return true;
}

struct ftrace_ring *ftrace_ring_open(const char *folder, int cpu, struct ftrace_page_layout layout,
                                     struct error *error)
{
    char *path = xasprintf("%s/per_cpu/cpu%d/trace_pipe_raw", folder, cpu);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    free(path);
    if (fd < 0)
        return NULL;
    struct ftrace_ring *ring = NEW(struct ftrace_ring);
    *ring = (struct ftrace_ring){
        .fd = fd,
        .stats_path = xasprintf("%s/per_cpu/cpu%d/stats", folder, cpu),
        .parser = must_allocate(
            kbuffer_alloc(layout.word_size == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4, KBUFFER_ENDIAN_LITTLE)),
        .page = xmalloc(layout.size),
        .page_size = layout.size,
        .record.cpu = cpu,
        .whole_until_ns = monotonic_ns(),
    };
    return ring;
}

// The page itself has the count only if there was room left for it.
static uint64_t count_overwritten(struct ftrace_ring *ring)
{
    struct ring_stats stats;
    if (!read_stats(ring, &stats))
        return 0;
    uint64_t count = stats.overwritten - MIN(stats.overwritten, ring->overwritten_count);
    ring->overwritten_count = stats.overwritten;
    return count;
}

// A CPU that has never been online gives an error, and has no events.
static bool load_page(struct ftrace_ring *ring, struct ftrace_loss *overwritten)
{
    if (read(ring->fd, ring->page, ring->page_size) <= 0)
        return false;
    unsigned long long time;
    kbuffer_load_subbuffer(ring->parser, ring->page);
    for (void *event = kbuffer_read_event(ring->parser, &time); event;
         event = kbuffer_next_event(ring->parser, &time))
        ring->read_count++;
    kbuffer_load_subbuffer(ring->parser, ring->page);

    uint32_t commit;
    memcpy(&commit, ring->page + sizeof(uint64_t), sizeof commit);
    if (commit & EVENTS_WERE_MISSED)
        ftrace_loss_add(overwritten,
                        (struct ftrace_loss){count_overwritten(ring), ring->whole_until_ns,
                                             MAX(kbuffer_timestamp(ring->parser), ring->whole_until_ns)});
    return true;
}

const struct ftrace_record *ftrace_ring_peek(struct ftrace_ring *ring, struct ftrace_loss *overwritten)
{
    unsigned long long time;
    while (!(ring->record.bytes = ring->record.bytes ? kbuffer_read_event(ring->parser, &time) : NULL)) {
        uint64_t now = monotonic_ns();
        if (!load_page(ring, overwritten)) {
            ring->whole_until_ns = now;
            return NULL;
        }
        ring->record.bytes = ring->page;
    }
    ring->record.time_ns = ring->whole_until_ns = time;
    ring->record.size = kbuffer_event_size(ring->parser);
    return &ring->record;
}

const struct ftrace_record *ftrace_ring_next(struct ftrace_ring *ring, struct ftrace_loss *overwritten)
{
    kbuffer_next_event(ring->parser, NULL);
    return ftrace_ring_peek(ring, overwritten);
}

bool ftrace_ring_was_robbed(struct ftrace_ring *ring, uint64_t *count)
{
    struct ring_stats stats;
    if (!read_stats(ring, &stats) || stats.read == ring->read_count)
        return false;
    if (stats.read > ring->read_count)
        *count += stats.read - ring->read_count;
    else
        ring->overwritten_count = 0;
    ring->read_count = stats.read;
    return true;
}

void ftrace_ring_close(struct ftrace_ring *ring)
{
    if (!ring)
        return;
    io_close(&ring->fd);
    kbuffer_free(ring->parser);
    free(ring->page);
    free(ring->stats_path);
    free(ring);
}
