#include "daemon/recorder/sources/stacks/rings.h"

#include <errno.h>

#include "common/base/clock.h"
#include "daemon/platform/cpus.h"
#include "daemon/platform/perf_record.h"

enum {
    // Two of the largest samples.
    SMALLEST_SAMPLE_RING = 128 << 10,
    TASK_RING_SIZE = 256 << 10,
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

static bool open_all(ring_list *rings, const cpu_list *cpus, size_t sample_ring_size)
{
    VEC_EACH (cpu, cpus) {
        struct ring ring = {
            .cpu = *cpu, .cpu_index = rings_cpu_count(rings), .read_until_ns = monotonic_ns()};
        // Task records wake the reader at once: a short-lived program's files must be opened while it lives.
        ring.kernel = perf_ring_open(*cpu, MIN(TASK_RING_SIZE, sample_ring_size / 2), 1);
        // Old kernels refuse a CPU that is offline.
        if (!ring.kernel && errno == ENODEV)
            continue;
        struct ring samples = ring;
        samples.for_samples = true;
        samples.kernel =
            ring.kernel ? perf_ring_open(*cpu, sample_ring_size, sample_ring_size / 8 * WAKE_EIGHTHS) : NULL;
        VEC_PUSH(rings, samples);
        VEC_PUSH(rings, ring);
        if (!samples.kernel) {
            rings_close(rings);
            return false;
        }
    }
    return rings->count > 0;
}

bool rings_open(ring_list *rings, size_t sample_ring_size, note_list *notes, struct error *error)
{
    size_t wanted = SMALLEST_SAMPLE_RING;
    while (wanted < sample_ring_size)
        wanted *= 2;

    cpu_list cpus = cpus_present();
    size_t size = wanted;
    bool opened;
    while (!(opened = open_all(rings, &cpus, size)) && (errno == EPERM || errno == ENOMEM) &&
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
            const struct perf_event_header *record = perf_ring_peek(ring->kernel);
            uint64_t time = record ? perf_record_time(record) : until_ns;
            others_time = MIN(others_time, MAX(time, oldest_time));
            if (time < oldest_time) {
                oldest = ring;
                oldest_time = time;
            }
        }
        if (!oldest)
            return;

        const struct perf_event_header *record = perf_ring_peek(oldest->kernel);
        do {
            visit(oldest, record, context);
            oldest->read_until_ns = perf_record_time(record);
            perf_ring_consume(oldest->kernel);
        } while ((record = perf_ring_peek(oldest->kernel)) && perf_record_time(record) < others_time);
    }
}
