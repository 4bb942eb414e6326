// sample_cycles TID COUNT: prints COUNT user addresses at which the thread's cycle counter overflowed.
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_BYTES 65536

struct sample {
    struct perf_event_header header;
    uint64_t address;
};

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: sample_cycles TID COUNT");
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = 700001,
        .sample_type = PERF_SAMPLE_IP,
        .exclude_kernel = 1,
    };
    int event = syscall(SYS_perf_event_open, &attr, atoi(argv[1]), -1, -1, 0);
    if (event < 0)
        err(1, "perf_event_open");
    struct perf_event_mmap_page *ring =
        mmap(NULL, getpagesize() + RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        err(1, "mmap");

    uint64_t offset = 0;
    for (int left = atoi(argv[2]); left > 0;) {
        while (__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) == offset)
            usleep(50 * 1000);
        const struct sample *sample = (const void *)((const char *)ring + ring->data_offset + offset);
        if (sample->header.type == PERF_RECORD_SAMPLE) {
            printf("%#llx\n", (unsigned long long)sample->address);
            left--;
        }
        offset += sample->header.size;
    }
    return 0;
}
