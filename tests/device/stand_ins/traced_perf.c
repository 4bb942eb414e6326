// traced_perf SOCKET: Perfetto's sampler, as a producer of the real service. As the real one does, it opens
// the event on every CPU with the config's filter, reads on a timer, ignores a flush, and writes a packet for
// each sample that is out of scope. It follows frame pointers, names only the app's program, and hides the
// kernel's names.
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/map.h"
#include "common/symbols/elf_symbols.h"
#include "tests/device/programs/producer.h"

#define PROGRAM "/system/bin/app_process64"

enum {
    CPUS = 8,
    RING_BYTES = 1 << 20,
    READ_PERIOD_MS = 50,
    NEEDS_STATE = 2,
    KERNEL_MAPPING = 1,
    PROGRAM_MAPPING = 2,
};

struct source {
    uint64_t id; // 0 if the place is free
    struct message scope;
    bool has_stacks;
    struct writer writer;
    int events[CPUS];
    struct perf_event_mmap_page *rings[CPUS];
    uint64_t iids;
    struct map stacks; // the iid of each that has been defined, by a hash of its chain
};

struct sample {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time;
    uint32_t cpu, unused;
    uint64_t depth, chain[256];
};

static struct source sources[8];
static struct elf_symbols *symbols;

static struct message entry(uint64_t table, uint64_t iid, struct message rest)
{
    return nested(table, JOIN(number(1, iid), rest));
}

static bool open_events(struct source *source, struct message timebase)
{
    struct message tracepoint = find(timebase, 3);
    char id[16] = "0";
    if (tracepoint.size &&
        !io_read_text(id, sizeof id, "/sys/kernel/tracing/events/%s/id", find(tracepoint, 1).bytes))
        return false;
    struct perf_event_attr event = {
        .size = sizeof event,
        .type = tracepoint.size ? PERF_TYPE_TRACEPOINT : PERF_TYPE_SOFTWARE,
        .config = atoi(id),
        .sample_freq = find_number(timebase, 1) + find_number(timebase, 2),
        .freq = find_number(timebase, 2) != 0,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN,
        .disabled = true,
        .use_clockid = true,
        .clockid = find_number(timebase, 11) == 2 ? CLOCK_MONOTONIC : CLOCK_REALTIME};
    for (int cpu = 0; cpu < CPUS; cpu++) {
        int fd = source->events[cpu] = syscall(SYS_perf_event_open, &event, -1, cpu, -1, 0);
        if (fd < 0)
            continue;
        if (tracepoint.size && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, find(tracepoint, 2).bytes) < 0)
            return false;
        source->rings[cpu] =
            mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    }
    return true;
}

static void start(struct message request)
{
    static uint32_t writers;
    struct source *source = sources;
    while (source->id)
        source++;
    struct message config = find(request, 2), sampler = find(config, 111), timebase = find(sampler, 15);
    *source = (struct source){
        find_number(request, 1), find(find(sampler, 16), 1), find(sampler, 16).size != 0,
        .writer = {.id = ++writers, .buffer = find_number(config, 2)}, .iids = PROGRAM_MAPPING};
    if (!open_events(source, timebase))
        errx(1, "the event was refused");
    struct message paths = JOIN(entry(17, 1, text(2, "kernel")), entry(17, 2, text(2, PROGRAM)));
    struct message mappings =
        JOIN(entry(19, KERNEL_MAPPING, number(7, 1)), entry(19, PROGRAM_MAPPING, number(7, 2)));
    write_packet(&source->writer,
                 JOIN(number(13, 1), nested(59, JOIN(number(58, 3), nested(12, nested(1, timebase)))),
                      nested(12, JOIN(paths, mappings))));
}

static bool is_in_scope(const struct source *source, uint32_t pid)
{
    struct message wanted = varint(pid), listed;
    for (int i = 0; (listed = find_nth(source->scope, 1, i)).size; i++)
        if (memcmp(listed.bytes, wanted.bytes, wanted.size) == 0)
            return true;
    return false;
}

// Each stack defines its frames anew.
static struct message intern_stack(struct source *source, const struct sample *sample)
{
    struct message interned = {0}, frames = {0};
    bool in_kernel = false;
    for (size_t i = 0; i < sample->depth; i++) {
        uint64_t address = sample->chain[i], iid = ++source->iids;
        if (address >= PERF_CONTEXT_MAX) {
            in_kernel = address == PERF_CONTEXT_KERNEL;
        } else if (in_kernel && i <= 2) {
            interned = JOIN(interned, entry(6, iid, number(3, KERNEL_MAPPING)));
            frames = JOIN(number(2, iid), frames);
        } else if (!in_kernel) {
            interned =
                JOIN(interned, entry(5, iid, text(2, elf_symbols_find(symbols, address).name)),
                     entry(6, iid, JOIN(number(2, iid), number(3, PROGRAM_MAPPING), number(4, address))));
            frames = JOIN(number(2, iid), frames);
        }
    }
    source->iids++;
    return JOIN(interned, entry(7, source->iids, frames));
}

static uint64_t hash_of(const struct sample *sample)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < sample->depth; i++)
        hash = (hash ^ hash >> 32 ^ sample->chain[i]) * 0x9e3779b97f4a7c15U;
    return hash;
}

static void put_number(struct message *to, uint64_t field, uint64_t value)
{
    put(to, field << 3);
    put(to, value);
}

// Each message that is built costs a page's copy, and the emulator would fall behind. So a stack is defined
// once, and numbers are appended in place.
static void write_sample(struct source *source, const struct sample *sample)
{
    struct message head = {0}, body = {0};
    put_number(&head, 8, sample->time);
    put_number(&head, 13, NEEDS_STATE);
    put_number(&body, 1, sample->cpu);
    put_number(&body, 2, sample->pid);
    put_number(&body, 3, sample->tid);
    if (source->has_stacks && is_in_scope(source, sample->pid)) {
        uint64_t hash = hash_of(sample);
        if (!map_get(&source->stacks, hash)) {
            head = JOIN(head, nested(12, intern_stack(source, sample)));
            map_put(&source->stacks, hash, source->iids);
        }
        put_number(&body, 4, map_get(&source->stacks, hash));
    } else if (source->has_stacks) {
        put_number(&body, 18, 4);
    }
    write_packet(&source->writer, JOIN(head, nested(66, body)));
}

static void copy_out(const struct perf_event_mmap_page *ring, void *to, size_t size)
{
    const char *data = (const char *)ring + ring->data_offset;
    size_t at = ring->data_tail % RING_BYTES, first = MIN(size, RING_BYTES - at);
    memcpy(to, data + at, first);
    memcpy((char *)to + first, data, size - first);
}

static void read_rings(struct source *source)
{
    for (int cpu = 0; cpu < CPUS; cpu++) {
        struct perf_event_mmap_page *ring = source->rings[cpu];
        uint64_t head = ring ? __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) : 0;
        for (struct sample sample; ring && ring->data_tail < head; ring->data_tail += sample.header.size) {
            copy_out(ring, &sample, sizeof sample.header);
            copy_out(ring, &sample, MIN(sample.header.size, sizeof sample));
            if (sample.header.type == PERF_RECORD_SAMPLE)
                write_sample(source, &sample);
            else if (sample.header.type == PERF_RECORD_LOST)
                write_packet(&source->writer,
                             JOIN(number(8, monotonic_ns()),
                                  nested(66, JOIN(number(1, cpu), number(17, sample.time)))));
        }
    }
    commit(&source->writer);
}

static void stop(struct source *source)
{
    read_rings(source);
    for (int cpu = 0; cpu < CPUS; cpu++) {
        if (source->rings[cpu])
            munmap(source->rings[cpu], getpagesize() + RING_BYTES);
        io_close(&source->events[cpu]);
    }
    call("NotifyDataSourceStopped", number(1, source->id));
    map_free(&source->stacks);
    source->id = 0;
}

int main(int argc, char **argv)
{
    struct error error;
    if (argc != 2)
        errx(2, "usage: traced_perf SOCKET");
    symbols = elf_symbols_load(must_allocate(elf_image_open_path(PROGRAM, &error)));
    offer(argv[1], "linux.perf", true);
    for (uint64_t read_ns = 0;;) {
        struct message command = {0};
        if (poll(&(struct pollfd){service, POLLIN, 0}, 1, READ_PERIOD_MS) > 0)
            command = receive_command();
        if (find(command, 1).size)
            start(find(command, 1));
        bool is_due = monotonic_ns() > read_ns + READ_PERIOD_MS * NS_PER_MS;
        read_ns = is_due ? monotonic_ns() : read_ns;
        for (struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
            if (source->id && source->id == find_number(find(command, 2), 1))
                stop(source);
            else if (source->id && is_due)
                read_rings(source);
        }
    }
}
