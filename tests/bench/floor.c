// floor PID HZ SECONDS: the least that any DWARF sampler can cost. It opens the event that the profilers
// open, on each thread, and only counts what arrives. PID -1 is the whole system. Prints the samples, the
// lost samples, and how many periods the event counted.
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/platform/linux/cpus.h"
#include "daemon/platform/linux/rlimit.h"
#include "daemon/platform/perf/perf_buffer.h"
#include "daemon/platform/perf/perf_record.h"
#include "daemon/recorder/sampling/events.h"

enum {
    BUFFER_SIZE = 4 << 20,
    STACK_BYTES = 65528,
    MAX_CPUS = 1024
};

typedef VEC(int) fd_list;

static bool attach(const struct perf_event_attr *event, const pid_list *tids, int cpu,
                   struct perf_buffer *buffer, fd_list *events)
{
    VEC_EACH (tid, tids) {
        int fd = perf_event_open(event, *tid, cpu);
        if (fd < 0 || !perf_buffer_connect(buffer, fd))
            return false;
        VEC_PUSH(events, fd);
    }
    return tids->count > 0;
}

static uint64_t counted_ns(const fd_list *events)
{
    uint64_t total = 0, count;
    VEC_EACH (fd, events)
        total += read(*fd, &count, sizeof count) == sizeof count ? count : 0;
    return total;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    limit_raise_to_hard(RLIMIT_NOFILE);
    static pid_list tids;
    static fd_list events;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    if (pid == ALL_PROCESSES)
        VEC_PUSH(&tids, pid);
    else
        proc_list_threads(pid, &tids);

    struct perf_event_attr event = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    event.exclude_kernel = 0;
    event.inherit = event.exclude_idle = event.freq = event.exclude_callchain_user = 1;
    event.sample_freq = strtoul(argv[2], NULL, 10);
    event.sample_type |=
        PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = arch_perf_register_mask(NATIVE_ARCH);
    event.sample_stack_user = STACK_BYTES;

    static struct perf_buffer *buffers[MAX_CPUS];
    static struct pollfd waits[MAX_CPUS];
    cpu_list cpus = cpus_present();
    size_t count = MIN(cpus.count, MAX_CPUS);
    for (size_t i = 0; i < count; i++) {
        buffers[i] = perf_buffer_open(cpus.items[i], BUFFER_SIZE, BUFFER_SIZE / 4);
        if (!buffers[i] || !attach(&event, &tids, cpus.items[i], buffers[i], &events)) {
            perror("floor");
            return 1;
        }
        waits[i] = (struct pollfd){.fd = perf_buffer_fd(buffers[i]), .events = POLLIN};
    }
    VEC_FREE(&cpus);

    unsigned long long samples = 0, lost = 0;
    for (uint64_t end = monotonic_ns() + strtod(argv[3], NULL) * NS_PER_SECOND; monotonic_ns() < end;) {
        poll(waits, count, 100);
        for (size_t i = 0; i < count; i++) {
            for (const struct perf_event_header *raw; (raw = perf_buffer_peek(buffers[i]));
                 perf_buffer_consume(buffers[i])) {
                struct perf_record record;
                samples += raw->type == PERF_RECORD_SAMPLE;
                lost += raw->type == PERF_RECORD_LOST && perf_record_parse(raw, &record) ? record.lost : 0;
            }
        }
    }
    printf("%llu samples, %llu lost, %llu periods\n", samples, lost,
           (unsigned long long)(counted_ns(&events) / (NS_PER_SECOND / event.sample_freq)));
    return 0;
}
