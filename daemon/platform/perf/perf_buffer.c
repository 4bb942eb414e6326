#include "daemon/platform/perf/perf_buffer.h"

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

struct perf_buffer {
    int cpu, fd;
    struct perf_event_mmap_page *control;
    uint8_t *data;
    size_t size, mapped_size;
    uint64_t tail;
    const struct perf_event_header *current;
    uint8_t *wrapped; // room for a record that wraps
    bool was_full;
};

struct perf_buffer *perf_buffer_open(int cpu, size_t size, size_t wake_bytes)
{
    // The buffer belongs to an event on this thread, so it outlives every target.
    struct perf_event_attr owner = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    owner.comm = 1; // for perf_buffer_reveal_loss
    owner.watermark = 1;
    owner.wakeup_watermark = wake_bytes;
    size_t page = sysconf(_SC_PAGESIZE);
    int fd = perf_event_open(&owner, 0, cpu);
    void *memory = fd < 0 ? MAP_FAILED : mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        io_close(&fd);
        return NULL;
    }

    return NEW_WITH(struct perf_buffer, .cpu = cpu, .fd = fd, .control = memory,
                    .data = (uint8_t *)memory + page, .size = size, .mapped_size = page + size,
                    .wrapped = xmalloc(MAX_RECORD_SIZE));
}

void perf_buffer_close(struct perf_buffer *buffer)
{
    if (!buffer)
        return;
    munmap(buffer->control, buffer->mapped_size);
    close(buffer->fd);
    free(buffer->wrapped);
    free(buffer);
}

int perf_buffer_fd(const struct perf_buffer *buffer)
{
    return buffer->fd;
}

bool perf_buffer_connect(struct perf_buffer *buffer, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, buffer->fd) == 0;
}

static uint64_t bytes_used(const struct perf_buffer *buffer)
{
    return __atomic_load_n(&buffer->control->data_head, __ATOMIC_ACQUIRE) - buffer->tail;
}

// Samples lie pages apart, where the processor does not look ahead. The next is likely to be as large as this
// one, and its last word is read too.
static void prefetch_next(const struct perf_buffer *buffer, size_t size)
{
    if (size <= PREFETCH_BYTES || bytes_used(buffer) < 2 * size)
        return;
    for (size_t offset = 0; offset < PREFETCH_BYTES; offset += CACHE_LINE)
        __builtin_prefetch(buffer->data + ((buffer->tail + size + offset) & (buffer->size - 1)));
    __builtin_prefetch(buffer->data + ((buffer->tail + 2 * size - 1) & (buffer->size - 1)));
}

const struct perf_event_header *perf_buffer_peek(struct perf_buffer *buffer)
{
    if (buffer->current || bytes_used(buffer) == 0)
        return buffer->current;

    // Records are multiples of 8 bytes, so a header never wraps.
    size_t offset = buffer->tail & (buffer->size - 1), until_end = buffer->size - offset;
    const struct perf_event_header *record = (const void *)(buffer->data + offset);
    prefetch_next(buffer, record->size);
    if (record->size > until_end) {
        memcpy(buffer->wrapped, record, until_end);
        memcpy(buffer->wrapped + until_end, buffer->data, record->size - until_end);
        record = (const void *)buffer->wrapped;
    }
    return buffer->current = record;
}

void perf_buffer_consume(struct perf_buffer *buffer)
{
    // A buffer is at its fullest just before room is given back.
    buffer->was_full |= bytes_used(buffer) + MIN(MAX_RECORD_SIZE, buffer->size / 2) >= buffer->size;
    buffer->tail += buffer->current->size;
    buffer->current = NULL;
    __atomic_store_n(&buffer->control->data_tail, buffer->tail, __ATOMIC_RELEASE);
}

bool perf_buffer_reveal_loss(struct perf_buffer *buffer)
{
    if (!buffer->was_full)
        return true;
    buffer->was_full = false;

    // Renaming this thread, on the buffer's CPU, writes a record through the buffer's owner.
    cpu_set_t before, buffer_cpu;
    CPU_ZERO(&buffer_cpu);
    CPU_SET(buffer->cpu, &buffer_cpu);
    if (sched_getaffinity(0, sizeof before, &before) < 0 ||
        sched_setaffinity(0, sizeof buffer_cpu, &buffer_cpu) < 0)
        return false;
    char name[16] = "";
    bool renamed = prctl(PR_GET_NAME, name) == 0 && prctl(PR_SET_NAME, name) == 0;
    sched_setaffinity(0, sizeof before, &before);
    return renamed;
}
