#include "daemon/recorder/sources/waits/waits.h"

#include <elf.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "common/base/io.h"
#include "daemon/platform/perf/perf_buffer.h"
#include "daemon/recorder/sampling/events.h"

// epoll_wait, epoll_pwait and epoll_pwait2. arm64 lacks the first.
#ifdef __x86_64__
static const long calls_64[] = {232, 281, 441}, calls_32[] = {256, 319, 441};
const char epoll_call_filter[] = "id == 232 || id == 281 || id == 441 || id == 256 || id == 319";
#else
static const long calls_64[] = {22, 22, 441}, calls_32[] = {252, 346, 441};
const char epoll_call_filter[] = "id == 22 || id == 441 || id == 252 || id == 346";
#endif

enum {
    // After the fields that all tracepoints have. It is a long, of which the low half comes first.
    CALL_NUMBER_OFFSET = 8,
    // From the scheduler out to epoll is about five frames.
    CHAIN_FRAMES = 10,
    TRIAL_BUFFER_SIZE = 64 << 10,
    TRIAL_SLEEP_MS = 1,
    MAX_TRIALS = 100,
};

struct chain {
    uint64_t addresses[CHAIN_FRAMES + 1]; // and the marker of the kernel's part
    size_t count;
};

bool epoll_is_call(long number, bool is_32_bit)
{
    const long *calls = is_32_bit ? calls_32 : calls_64;
    return number == calls[0] || number == calls[1] || number == calls[2];
}

static bool is_x86(void)
{
    return NATIVE_ARCH->elf_machine == EM_X86_64;
}

// In the kernel's order: on x86-64 ax, bx, di and sp; on ARM the first register and sp.
void epoll_sample_registers(struct perf_event_attr *attributes)
{
    attributes->sample_type |= PERF_SAMPLE_REGS_USER;
    attributes->sample_regs_user = is_x86() ? 0xa3 : 1 | UINT64_C(1) << NATIVE_ARCH->sp;
}

void epoll_keep_call(struct perf_record *record)
{
    const struct perf_sample sample = record->sample;
    size_t argument = !is_x86() ? 0 : sample.is_32_bit ? 1 : 2;
    record->call.argument = sample.registers ? (int32_t)sample.registers[argument] : -1;
    record->call.result = sample.registers ? (int32_t)sample.registers[0] : 0;
    record->call.sp = sample.registers ? sample.registers[sample.register_count - 1] : 0;
}

bool epoll_is_call_of(const struct perf_sample *sample)
{
    int32_t number;
    if (sample->raw_size < CALL_NUMBER_OFFSET + sizeof number)
        return false;
    memcpy(&number, sample->raw + CALL_NUMBER_OFFSET, sizeof number);
    return epoll_is_call(number, sample->is_32_bit);
}

struct perf_event_attr epoll_sleep_attributes(void)
{
    struct perf_event_attr attributes =
        perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
    attributes.exclude_kernel = 0;
    attributes.sample_period = 1;
    attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_user = 1;
    attributes.sample_max_stack = MIN(CHAIN_FRAMES, perf_event_max_chain());
    return attributes;
}

static bool contains(const uint64_t *addresses, size_t count, uint64_t address)
{
    for (size_t i = 0; i < count; i++)
        if (addresses[i] == address)
            return true;
    return false;
}

bool epoll_sleeps_at(const struct perf_sample *sample, uint64_t site)
{
    return contains(sample->chain, sample->chain_length, site);
}

// Empties the buffer. Returns the number of samples, and leaves the last one's chain.
static size_t take_chains(struct perf_buffer *buffer, const struct perf_event_attr *attributes,
                          struct chain *chain)
{
    size_t count = 0;
    struct perf_record record;
    for (const struct perf_event_header *raw; (raw = perf_buffer_peek(buffer)); perf_buffer_consume(buffer)) {
        if (raw->type != PERF_RECORD_SAMPLE || !perf_record_parse_sample(raw, attributes, &record))
            continue;
        chain->count = MIN(record.sample.chain_length, COUNT_OF(chain->addresses));
        memcpy(chain->addresses, record.sample.chain, chain->count * sizeof *chain->addresses);
        count++;
    }
    return count;
}

static long count_sleeps(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

// Sleeps in epoll, or in poll if `poller` is -1. A trial counts only if its one switch was that sleep.
static bool trace_sleep(struct perf_buffer *buffer, const struct perf_event_attr *attributes, int poller,
                        struct chain *chain)
{
    for (int trial = 0; trial < MAX_TRIALS; trial++) {
        take_chains(buffer, attributes, chain);
        long sleeps = count_sleeps();
        int ready = poller < 0 ? poll(NULL, 0, TRIAL_SLEEP_MS)
                               : epoll_pwait(poller, &(struct epoll_event){0}, 1, TRIAL_SLEEP_MS, NULL);
        if (ready == 0 && count_sleeps() == sleeps + 1 && take_chains(buffer, attributes, chain) == 1)
            return true;
    }
    return false;
}

// The two sleeps share the scheduler's frames and the timer's. The first that they do not share is epoll's
// own.
static bool compare_sleeps(struct perf_buffer *buffer, const struct perf_event_attr *attributes, int poller,
                           uint64_t *site)
{
    struct chain in_epoll = {0}, in_poll = {0};
    if (!trace_sleep(buffer, attributes, poller, &in_epoll) || !trace_sleep(buffer, attributes, -1, &in_poll))
        return false;
    for (size_t i = 0; i < in_epoll.count; i++)
        if (!contains(in_poll.addresses, in_poll.count, *site = in_epoll.addresses[i]))
            return true;
    return false;
}

bool epoll_find_sleep_site(uint64_t *site, struct error *error)
{
    struct perf_event_attr attributes = epoll_sleep_attributes();
    int event = perf_event_open(&attributes, 0, ANY_CPU);
    if (event < 0) {
        perf_event_explain(error, "context-switches", "any thread");
        return false;
    }
    int poller = epoll_create1(EPOLL_CLOEXEC);
    struct perf_buffer *buffer =
        poller < 0 ? NULL : perf_buffer_open(ANY_CPU, TRIAL_BUFFER_SIZE, TRIAL_BUFFER_SIZE);
    bool found = buffer && perf_buffer_connect(buffer, event)
                     ? compare_sleeps(buffer, &attributes, poller, site) ||
                           FAIL(error, ERROR_UNSUPPORTED,
                                "this kernel's call chains do not show where a thread sleeps")
                     : FAIL_ERRNO(error, "cannot map a ring to find where threads sleep in epoll");
    io_close(&event);
    io_close(&poller);
    perf_buffer_close(buffer);
    return found;
}
