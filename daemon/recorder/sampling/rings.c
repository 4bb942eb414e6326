#include "daemon/recorder/sampling/rings.h"

#include <errno.h>

#include "common/base/clock.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/perf/perf_record.h"

enum {
    // Two of the largest samples.
    SMALLEST_SAMPLE_RING = 128 << 10,
    SMALL_RING_SIZE = 256 << 10,
    // Each wake-up costs as much as unwinding dozens of samples, and each leaves less of the ring in reserve.
    WAKE_EIGHTHS = 3,
};

void rings_close(ring_list *rings)
{
    int saved_errno = errno;
    VEC_EACH (ring, rings)
        perf_ring_close(ring->kernel);
    VEC_FREE(rings);
    errno = saved_errno;
}

static struct perf_ring *open_ring(int cpu, enum ring_kind kind, unsigned kinds, size_t sample_ring_size)
{
    size_t size = kind == RING_SAMPLES
                      ? sample_ring_size
                      : MIN(SMALL_RING_SIZE, sample_ring_size / (kinds & 1 << RING_SWITCHES ? 4 : 2));
    // Task records wake the reader at once: a short-lived program's files must be opened while it lives.
    return perf_ring_open(cpu, size, kind == RING_TASKS ? 1 : size / 8 * WAKE_EIGHTHS);
}

static bool open_all(ring_list *rings, unsigned kinds, const cpu_list *cpus, size_t sample_ring_size)
{
    VEC_EACH (cpu, cpus) {
        size_t first = rings->count, cpu_index = rings_cpu_count(rings);
        for (enum ring_kind kind = 0; kind < RING_KINDS; kind++) {
            if (!(kinds & 1 << kind))
                continue;
            struct ring ring = {.kernel = open_ring(*cpu, kind, kinds, sample_ring_size),
                                .cpu = *cpu,
                                .cpu_index = cpu_index,
                                .kind = kind,
                                .read_until_ns = monotonic_ns()};
            // Old kernels refuse a CPU that is offline.
            if (!ring.kernel && errno == ENODEV && rings->count == first)
                break;
            if (!ring.kernel) {
                rings_close(rings);
                return false;
            }
            VEC_PUSH(rings, ring);
        }
    }
    return rings->count > 0;
}

bool rings_open(ring_list *rings, unsigned kinds, size_t sample_ring_size, note_list *notes,
                struct error *error)
{
    size_t wanted = SMALLEST_SAMPLE_RING;
    while (wanted < sample_ring_size)
        wanted *= 2;

    cpu_list cpus = cpus_present();
    size_t size = wanted;
    bool opened;
    while (!(opened = open_all(rings, kinds, &cpus, size)) && (errno == EPERM || errno == ENOMEM) &&
           size > SMALLEST_SAMPLE_RING)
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

const struct ring *rings_find(const ring_list *rings, size_t cpu_index, enum ring_kind kind)
{
    const struct ring *ring = rings->items;
    while (ring->cpu_index != cpu_index || ring->kind != kind)
        ring++;
    return ring;
}

// The time at which the ring's oldest record is due, or UINT64_MAX if it is empty.
static uint64_t next_time(struct ring *ring)
{
    const struct perf_event_header *record = perf_ring_peek(ring->kernel);
    if (ring->kind != RING_SWITCHES)
        return record ? perf_record_time(record) : UINT64_MAX;
    if (!record) {
        ring->may_hide_loss |= !perf_ring_reveal_loss(ring->kernel);
        record = perf_ring_peek(ring->kernel);
    }
    return !record                            ? UINT64_MAX
           : record->type == PERF_RECORD_LOST ? ring->read_until_ns
                                              : perf_record_time(record);
}

void rings_drain(ring_list *rings, uint64_t until_ns,
                 void (*visit)(const struct ring *ring, const struct perf_event_header *record,
                               void *context),
                 void *context)
{
    for (;;) {
        // The ring with the oldest record is read up to the oldest record of any other.
        struct ring *oldest = NULL;
        uint64_t oldest_time = until_ns, others_time = until_ns;
        VEC_EACH (ring, rings) {
            uint64_t time = next_time(ring);
            others_time = MIN(others_time, MAX(time, oldest_time));
            if (time < oldest_time) {
                oldest = ring;
                oldest_time = time;
            }
        }
        if (!oldest)
            return;

        do {
            const struct perf_event_header *record = perf_ring_peek(oldest->kernel);
            visit(oldest, record, context);
            oldest->read_until_ns = perf_record_time(record);
            oldest->recent_records++;
            perf_ring_consume(oldest->kernel);
        } while (next_time(oldest) < others_time);
    }
}
