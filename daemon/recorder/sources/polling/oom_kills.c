#include "daemon/recorder/sources/polling/polling.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/recording/memory_kill.h"

#define READ_INTERVAL_NS (500 * NS_PER_MS)
// A large process takes a while to give back its memory.
#define SLOWEST_DEATH_NS NS_PER_SECOND
// The kernel chooses a large process. A small one that ends just then is more likely its shell.
#define SMALLEST_VICTIM_BYTES (16 << 20)

static void read_count(struct oom_kills *kills, uint64_t now_ns)
{
    static const char heading[] = "\noom_kill ";
    char text[16384];
    const char *line = io_read_text(text, sizeof text, "/proc/vmstat") ? strstr(text, heading) : NULL;
    kills->is_unreadable = !line;
    uint64_t count = line ? strtoull(line + strlen(heading), NULL, 10) : kills->count;
    if (now_ns > kills->rose_ns + SLOWEST_DEATH_NS)
        kills->unclaimed = 0;
    if (kills->read_ns && count > kills->count) {
        kills->unclaimed += count - kills->count;
        kills->rose_ns = now_ns;
    }
    kills->count = count;
    kills->read_ns = now_ns;
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(((const struct scanned_task *)right)->held_bytes,
                   ((const struct scanned_task *)left)->held_bytes);
}

void oom_kills_infer(struct oom_kills *kills, const struct task_scanner *scanner)
{
    scanned_task_list ended = {0};
    VEC_EACH (target, &scanner->targets)
        if (target->has_ended && target->held_bytes >= SMALLEST_VICTIM_BYTES)
            VEC_PUSH(&ended, *target);
    uint64_t now_ns = monotonic_ns();
    if (!kills->is_unreadable && (ended.count || now_ns >= kills->read_ns + READ_INTERVAL_NS))
        read_count(kills, now_ns);
    VEC_SORT(&ended, compare_sizes);
    for (size_t i = 0; i < ended.count && kills->unclaimed; i++, kills->unclaimed--)
        stream_add_trace(scanner->stream,
                         &(struct trace_event){now_ns, TRACE_KIND(KILLED_FOR_MEMORY), TRACE_NO_CPU,
                                               ended.items[i].pid, .killed = {.inferred = true},
                                               .killer = KILLER_KERNEL});
    VEC_FREE(&ended);
}
