#include "daemon/platform/ftrace/ftrace_reader.h"

#include <fcntl.h>
#include <kbuffer.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/memory.h"

// In the word after a page's time. kbuffer_missed_events overlooks it if the page opens with a time record.
#define EVENTS_WERE_MISSED (UINT32_C(1) << 31)

struct ftrace_reader {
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
struct cpu_stats {
    uint64_t read, overwritten;
};

static uint64_t stat_named(const char *text, const char *heading)
{
    const char *line = strstr(text, heading);
    return line ? strtoull(line + strlen(heading), NULL, 10) : 0;
}

static bool read_stats(const struct ftrace_reader *reader, struct cpu_stats *stats)
{
    char text[512];
    if (!io_read_text(text, sizeof text, "%s", reader->stats_path))
        return false;
    *stats = (struct cpu_stats){stat_named(text, "\nread events:"), stat_named(text, "\noverrun:")};
    return true;
}

struct ftrace_reader *ftrace_reader_open(const char *folder, int cpu, struct ftrace_page_layout layout,
                                         struct error *error)
{
    char *path = xasprintf("%s/per_cpu/cpu%d/trace_pipe_raw", folder, cpu);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    free(path);
    if (fd < 0)
        return NULL;
    return NEW_WITH(struct ftrace_reader, .fd = fd,
                    .stats_path = xasprintf("%s/per_cpu/cpu%d/stats", folder, cpu),
                    .parser = must_allocate(kbuffer_alloc(
                        layout.word_size == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4, KBUFFER_ENDIAN_LITTLE)),
                    .page = xmalloc(layout.size), .page_size = layout.size, .record.cpu = cpu,
                    .whole_until_ns = monotonic_ns());
}

// The page itself has the count only if there was room left for it.
static uint64_t count_overwritten(struct ftrace_reader *reader)
{
    struct cpu_stats stats;
    if (!read_stats(reader, &stats))
        return 0;
    uint64_t count = stats.overwritten - MIN(stats.overwritten, reader->overwritten_count);
    reader->overwritten_count = stats.overwritten;
    return count;
}

// A CPU that has never been online gives an error, and has no events.
static bool load_page(struct ftrace_reader *reader, struct ftrace_loss *overwritten)
{
    if (read(reader->fd, reader->page, reader->page_size) <= 0)
        return false;
    unsigned long long time;
    kbuffer_load_subbuffer(reader->parser, reader->page);
    for (void *event = kbuffer_read_event(reader->parser, &time); event;
         event = kbuffer_next_event(reader->parser, &time))
        reader->read_count++;
    kbuffer_load_subbuffer(reader->parser, reader->page);

    uint32_t commit;
    memcpy(&commit, reader->page + sizeof(uint64_t), sizeof commit);
    if (commit & EVENTS_WERE_MISSED)
        ftrace_loss_add(overwritten,
                        (struct ftrace_loss){count_overwritten(reader), reader->whole_until_ns,
                                             MAX(kbuffer_timestamp(reader->parser), reader->whole_until_ns)});
    return true;
}

const struct ftrace_record *ftrace_reader_peek(struct ftrace_reader *reader, struct ftrace_loss *overwritten)
{
    unsigned long long time;
    while (
        !(reader->record.bytes = reader->record.bytes ? kbuffer_read_event(reader->parser, &time) : NULL)) {
        uint64_t now = monotonic_ns();
        if (!load_page(reader, overwritten)) {
            reader->whole_until_ns = now;
            return NULL;
        }
        reader->record.bytes = reader->page;
    }
    reader->record.time_ns = reader->whole_until_ns = time;
    reader->record.size = kbuffer_event_size(reader->parser);
    return &reader->record;
}

const struct ftrace_record *ftrace_reader_next(struct ftrace_reader *reader, struct ftrace_loss *overwritten)
{
    kbuffer_next_event(reader->parser, NULL);
    return ftrace_reader_peek(reader, overwritten);
}

bool ftrace_reader_was_disturbed(struct ftrace_reader *reader, uint64_t *count)
{
    struct cpu_stats stats;
    if (!read_stats(reader, &stats) || stats.read == reader->read_count)
        return false;
    if (stats.read > reader->read_count)
        *count += stats.read - reader->read_count;
    else
        reader->overwritten_count = 0;
    reader->read_count = stats.read;
    return true;
}

void ftrace_reader_close(struct ftrace_reader *reader)
{
    if (!reader)
        return;
    io_close(&reader->fd);
    kbuffer_free(reader->parser);
    free(reader->page);
    free(reader->stats_path);
    free(reader);
}
