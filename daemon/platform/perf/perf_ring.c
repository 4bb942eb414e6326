#include "daemon/platform/perf/perf_ring.h"

#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common/base/io.h"
#include "common/base/memory.h"

enum {
    MAX_RECORD_SIZE = 1 << 16,
    CACHE_LINE = 64,
    // A sample's fields, its registers and its innermost frames.
    PREFETCH_BYTES = 768,
};

struct perf_ring {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size, mapped_size;
    uint64_t tail;
    const struct perf_event_header *current;
    uint8_t *wrapped; // room for a record that wraps
    bool was_full;
};

struct perf_ring *perf_ring_open(int cpu, size_t size, size_t wake_bytes)
{
    // The ring belongs to an event on this thread, so it outlives every target.
    struct perf_event_attr owner = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.comm = 1; // for perf_ring_reveal_loss
    owner.watermark = 1;
    owner.wakeup_watermark = wake_bytes;
    size_t page = sysconf(_SC_PAGESIZE);
    int fd = perf_event_open(&owner, 0, cpu);
    void *memory = fd < 0 ? MAP_FAILED : mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        io_close(&fd);
        return NULL;
    }

    struct perf_ring *ring = NEW(struct perf_ring);
    *ring = (struct perf_ring){.cpu = cpu,
                               .fd = fd,
                               .control = memory,
                               .data = (uint8_t *)memory + page,
                               .size = size,
                               .mapped_size = page + size,
                               .wrapped = xmalloc(MAX_RECORD_SIZE)};
    return ring;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (!ring)
        return;
    munmap(ring->control, ring->mapped_size);
    close(ring->fd);
    free(ring->wrapped);
    free(ring);
}

int perf_ring_fd(const struct perf_ring *ring)
{
    return ring->fd;
}

bool perf_ring_connect(struct perf_ring *ring, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0;
}

static uint64_t bytes_used(const struct perf_ring *ring)
{
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->tail;
}

// Samples lie pages apart, where the processor does not look ahead. The next is likely to be as large as this
// one, and its last word is read too.
static void prefetch_next(const struct perf_ring *ring, size_t size)
{
    if (size <= PREFETCH_BYTES || bytes_used(ring) < 2 * size)
        return;
    for (size_t offset = 0; offset < PREFETCH_BYTES; offset += CACHE_LINE)
        __builtin_prefetch(ring->data + ((ring->tail + size + offset) & (ring->size - 1)));
    __builtin_prefetch(ring->data + ((ring->tail + 2 * size - 1) & (ring->size - 1)));
}

const struct perf_event_header *perf_ring_peek(struct perf_ring *ring)
{
    if (ring->current || bytes_used(ring) == 0)
        return ring->current;

    // Records are multiples of 8 bytes, so a header never wraps.
    size_t offset = ring->tail & (ring->size - 1), until_end = ring->size - offset;
    const struct perf_event_header *record = (const void *)(ring->data + offset);
    prefetch_next(ring, record->size);
    if (record->size > until_end) {
        memcpy(ring->wrapped, record, until_end);
        memcpy(ring->wrapped + until_end, ring->data, record->size - until_end);
        record = (const void *)ring->wrapped;
    }
    return ring->current = record;
}

void perf_ring_consume(struct perf_ring *ring)
{
    // A ring is at its fullest just before room is given back.
    ring->was_full |= bytes_used(ring) + MIN(MAX_RECORD_SIZE, ring->size / 2) >= ring->size;
    ring->tail += ring->current->size;
    ring->current = NULL;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

bool perf_ring_reveal_loss(struct perf_ring *ring)
{
    if (!ring->was_full)
        return true;
    ring->was_full = false;

    // Renaming this thread, on the ring's CPU, writes a record through the ring's owner.
    cpu_set_t before, ring_cpu;
    CPU_ZERO(&ring_cpu);
    CPU_SET(ring->cpu, &ring_cpu);
    if (sched_getaffinity(0, sizeof before, &before) < 0 ||
        sched_setaffinity(0, sizeof ring_cpu, &ring_cpu) < 0)
        return false;
    char name[16] = "";
    bool renamed = prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, name) == 0;
    sched_setaffinity(0, sizeof before, &before);
    return renamed;
}
