// Versions 1 to 3, whose records have one size, and count microseconds in 32 bits. The classic form has its
// summary first. The streaming form has names among the records, and the summary last.
#include "client/formats/art/art_trace.h"
#include "common/base/clock.h"

enum {
    READ_HEADER_BYTES = 18,
    DUAL_CLOCK_RECORD_BYTES = 14,
    // A record of thread 0 is one of these.
    NEW_METHOD = 1,
    NEW_THREAD = 2,
    SUMMARY = 3,
    // A clock that goes back by less has been read on another CPU.
    JITTER_US = 1000000,
};

// Returns false at the end, or at damage.
static bool read_name(struct art_trace *trace, struct bytes *rest)
{
    unsigned kind = art_number(rest, 1);
    if (kind != NEW_METHOD && kind != NEW_THREAD && kind != SUMMARY)
        return false;
    uint32_t thread = kind == NEW_THREAD ? art_number(rest, 2) : 0;
    size_t size = art_number(rest, kind == SUMMARY ? 4 : 2);
    struct bytes text = bytes_take(rest, kind == SUMMARY ? MIN(size, rest->left) : size);
    if (!text.next)
        return false;
    if (kind == NEW_METHOD)
        art_trace_read_method_line(trace, text);
    else if (kind == NEW_THREAD)
        art_trace_name_thread(trace, thread, text);
    else
        art_trace_read_summary(trace, &text);
    return kind != SUMMARY;
}

static bool read_record(struct art_trace *trace, uint32_t thread, struct bytes fields)
{
    uint32_t word = bytes_u32(&fields), action = word & ART_ACTION_MASK;
    if (!fields.next || action > ART_UNWIND)
        return false;
    struct art_record record = {.method = art_trace_method(trace, word - action), .action = action};
    record.cpu = bytes_u32(&fields);
    record.wall = fields.left >= sizeof(uint32_t) ? bytes_u32(&fields) : record.cpu;
    return art_trace_add(trace, thread, record);
}

// How far a clock has gone on. One that seems to have gone back has either wrapped or stood still.
static uint32_t step_us(const struct art_trace *trace, uint32_t before, uint32_t now)
{
    bool may_wrap = trace->wraps || (!trace->elapsed_ns && before - now > INT32_MAX);
    return now >= before || (may_wrap && before - now > JITTER_US) ? now - before : 0;
}

static void convert_times(const struct art_trace *trace, struct art_thread *thread)
{
    uint32_t wall = 0, cpu = 0;
    uint64_t wall_us = 0, cpu_us = 0;
    VEC_EACH (record, &thread->records) {
        uint64_t wall_step = step_us(trace, wall, record->wall), cpu_step = step_us(trace, cpu, record->cpu);
        // A thread that takes over an id starts its CPU clock again.
        cpu_step = record->cpu < cpu && cpu_step > wall_step + JITTER_US ? 0 : cpu_step;
        wall = wall_step ? record->wall : wall;
        cpu = record->cpu;
        record->wall = (wall_us = MIN(wall_us + wall_step, ART_MAX_NS / NS_PER_US)) * NS_PER_US;
        record->cpu = (cpu_us = MIN(cpu_us + cpu_step, ART_MAX_NS / NS_PER_US)) * NS_PER_US;
    }
}

void art_read_fixed(struct art_trace *trace, struct bytes rest, unsigned version, bool is_streaming)
{
    size_t header_size = art_number(&rest, 2);
    trace->start_ns = bytes_u64(&rest) * NS_PER_US;
    size_t stated_size = art_number(&rest, 2), id_size = version == 1 ? 1 : 2;
    size_t smallest = id_size + 2 * sizeof(uint32_t), size = version == 3 ? stated_size : smallest;
    trace->is_cut = header_size < READ_HEADER_BYTES || size < smallest;
    bytes_take(&rest, header_size - READ_HEADER_BYTES);

    while (rest.left && !trace->is_cut) {
        uint32_t thread = art_number(&rest, id_size);
        if (thread || !is_streaming)
            trace->is_cut = !read_record(trace, thread, bytes_take(&rest, size - id_size));
        else if (!read_name(trace, &rest))
            break;
    }
    trace->wraps = trace->elapsed_ns / NS_PER_US > UINT32_MAX;
    bool is_dual = size >= DUAL_CLOCK_RECORD_BYTES;
    trace->has_cpu = is_dual || trace->summary_says_cpu;
    trace->has_wall = is_dual || !trace->summary_says_cpu;
    VEC_EACH (thread, &trace->threads)
        convert_times(trace, thread);
}
