#include "daemon/recorder/sampling/cpu_buffers.h"

#include <errno.h>
#include <sched.h>

#include "common/base/clock.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/perf/perf_record.h"

enum {
    // Two of the largest samples.
    SMALLEST_SAMPLE_BUFFER = 128 << 10,
    SMALL_BUFFER_SIZE = 256 << 10,
    // Each wake-up costs as much as unwinding dozens of samples, and each leaves less of the buffer in
    // reserve.
    WAKE_EIGHTHS = 3,
    WAKE_EIGHTHS_OF_BURSTS = 1, // as switches come in
    RECORDS_TO_JUDGE = 64,
    // Less of a difference between CPUs is not worth a cold cache.
    QUIETER_TIMES = 4,
};

void cpu_buffers_close(cpu_buffer_list *buffers)
{
    int saved_errno = errno;
    VEC_EACH (buffer, buffers)
        perf_buffer_close(buffer->kernel);
    VEC_FREE(buffers);
    errno = saved_errno;
}

static struct perf_buffer *open_buffer(int cpu, enum buffer_kind kind, unsigned kinds,
                                       size_t sample_buffer_size)
{
    size_t size = kind == BUFFER_SAMPLES
                      ? sample_buffer_size
                      : MIN(SMALL_BUFFER_SIZE, sample_buffer_size / (kinds & 1 << BUFFER_SWITCHES ? 4 : 2));
    // Task records wake the reader at once: a short-lived program's files must be opened while it lives.
    bool has_bursts = kind == BUFFER_SAMPLES && kinds & 1 << BUFFER_SWITCHES;
    return perf_buffer_open(
        cpu, size,
        kind == BUFFER_TASKS ? 1 : size / 8 * (has_bursts ? WAKE_EIGHTHS_OF_BURSTS : WAKE_EIGHTHS));
}

static bool open_all(cpu_buffer_list *buffers, unsigned kinds, const cpu_list *cpus,
                     size_t sample_buffer_size)
{
    VEC_EACH (cpu, cpus) {
        size_t first = buffers->count, cpu_index = cpu_buffers_cpu_count(buffers);
        for (enum buffer_kind kind = 0; kind < BUFFER_KINDS; kind++) {
            if (!(kinds & 1 << kind))
                continue;
            struct cpu_buffer buffer = {.kernel = open_buffer(*cpu, kind, kinds, sample_buffer_size),
                                        .cpu = *cpu,
                                        .cpu_index = cpu_index,
                                        .kind = kind,
                                        .read_until_ns = monotonic_ns()};
            // Old kernels refuse a CPU that is offline.
            if (!buffer.kernel && errno == ENODEV && buffers->count == first)
                break;
            if (!buffer.kernel) {
                cpu_buffers_close(buffers);
                return false;
            }
            VEC_PUSH(buffers, buffer);
        }
    }
    return buffers->count > 0;
}

bool cpu_buffers_open(cpu_buffer_list *buffers, unsigned kinds, size_t sample_buffer_size, note_list *notes,
                      struct error *error)
{
    size_t wanted = SMALLEST_SAMPLE_BUFFER;
    while (wanted < sample_buffer_size)
        wanted *= 2;

    cpu_list cpus = cpus_present();
    size_t size = wanted;
    bool opened;
    while (!(opened = open_all(buffers, kinds, &cpus, size)) && (errno == EPERM || errno == ENOMEM) &&
           size > SMALLEST_SAMPLE_BUFFER)
        size /= 2;
    VEC_FREE(&cpus);

    if (!opened && errno == EPERM)
        return FAIL(
            error, ERROR_LIMIT,
            "cannot map the sample rings: this user's locked memory is used up; stop another profiler, or "
            "raise kernel.perf_event_mlock_kb");
    if (!opened)
        return FAIL_ERRNO(error, "cannot map the sample rings");
    if (size < wanted)
        NOTE(notes,
             "each CPU's ring has %zu KiB, not %zu, which makes lost samples likelier; 'ulimit -l' and "
             "kernel.perf_event_mlock_kb set the limit",
             size >> 10, wanted >> 10);
    return true;
}

const struct cpu_buffer *cpu_buffers_find(const cpu_buffer_list *buffers, size_t cpu_index,
                                          enum buffer_kind kind)
{
    const struct cpu_buffer *buffer = buffers->items;
    while (buffer->cpu_index != cpu_index || buffer->kind != kind)
        buffer++;
    return buffer;
}

// The time at which the buffer's oldest record is due, or UINT64_MAX if it is empty.
static uint64_t next_time(struct cpu_buffer *buffer)
{
    const struct perf_event_header *record = perf_buffer_peek(buffer->kernel);
    if (buffer->kind != BUFFER_SWITCHES)
        return record ? perf_record_time(record) : UINT64_MAX;
    if (!record) {
        buffer->may_hide_loss |= !perf_buffer_reveal_loss(buffer->kernel);
        record = perf_buffer_peek(buffer->kernel);
    }
    return !record                            ? UINT64_MAX
           : record->type == PERF_RECORD_LOST ? buffer->read_until_ns
                                              : perf_record_time(record);
}

void cpu_buffers_drain(cpu_buffer_list *buffers, uint64_t until_ns,
                       void (*visit)(const struct cpu_buffer *buffer, const struct perf_event_header *record,
                                     void *context),
                       void *context)
{
    for (;;) {
        // The buffer with the oldest record is read up to the oldest record of any other.
        struct cpu_buffer *oldest = NULL;
        uint64_t oldest_time = until_ns, others_time = until_ns;
        VEC_EACH (buffer, buffers) {
            uint64_t time = next_time(buffer);
            others_time = MIN(others_time, MAX(time, oldest_time));
            if (time < oldest_time) {
                oldest = buffer;
                oldest_time = time;
            }
        }
        if (!oldest)
            return;

        do {
            const struct perf_event_header *record = perf_buffer_peek(oldest->kernel);
            visit(oldest, record, context);
            oldest->read_until_ns = perf_record_time(record);
            oldest->recent_records++;
            perf_buffer_consume(oldest->kernel);
        } while (next_time(oldest) < others_time);
    }
}

static void move_to(const cpu_set_t *wanted)
{
    cpu_set_t allowed, both;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    CPU_AND(&both, &allowed, wanted);
    if (CPU_COUNT(&both) > 0 && sched_setaffinity(0, sizeof both, &both) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void cpu_buffers_leave_busy_cpu(cpu_buffer_list *buffers)
{
    int own_cpu = sched_getcpu();
    uint64_t everywhere = 0, here = 0;
    VEC_EACH (buffer, buffers) {
        everywhere += buffer->recent_records;
        here += buffer->cpu == own_cpu ? buffer->recent_records : 0;
    }
    if (everywhere < RECORDS_TO_JUDGE)
        return;

    cpu_set_t quieter;
    CPU_ZERO(&quieter);
    VEC_EACH (buffer, buffers)
        CPU_SET(buffer->cpu, &quieter);
    VEC_EACH (buffer, buffers) {
        if (buffer->recent_records * QUIETER_TIMES >= here)
            CPU_CLR(buffer->cpu, &quieter);
        buffer->recent_records = 0;
    }
    // The thread's own samples are few, and would follow it.
    if (here >= RECORDS_TO_JUDGE / 2 && CPU_COUNT(&quieter) > 0)
        move_to(&quieter);
}
