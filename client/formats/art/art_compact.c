// Versions 4 and 5: packets of names, and blocks of one thread's records as differences in LEB128. ART has
// changed a record's layout and its unit of time without changing the version, so the file must show them.
#include "client/formats/art/art_trace.h"
#include "common/base/clock.h"
#include "common/perfetto/wire.h"

enum {
    DUAL_CLOCK_VERSION = 5,
    RECORDS_TRIED = 10000,
};

enum packet_kind {
    THREAD_NAME,
    METHOD_NAME,
    BLOCK,
    SUMMARY,
};

enum layout {
    METHOD_FIRST, // the method with the action, the time since the start, and the CPU time
    TIME_FIRST,   // a counter's ticks with the action, the CPU time, and for an entry the method
};

struct block {
    uint32_t thread, count;
    struct bytes records;
    // What the next record's differences apply to.
    uint64_t method, time, cpu;
};
typedef VEC(struct block) block_list;

static uint64_t signed_leb(struct bytes *bytes)
{
    size_t before = bytes->left;
    uint64_t value = wire_varint(bytes);
    size_t bits = 7 * (before - bytes->left);
    return bytes->next && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static block_list read_packets(struct art_trace *trace, struct bytes rest)
{
    block_list blocks = {0};
    while (rest.left) {
        unsigned kind = art_number(&rest, 1);
        if (kind == BLOCK) {
            struct block block = {.thread = bytes_u32(&rest)};
            block.count = art_number(&rest, 3);
            size_t size = bytes_u32(&rest);
            block.records = bytes_take(&rest, MIN(size, rest.left));
            VEC_PUSH(&blocks, block);
        } else if (kind == THREAD_NAME || kind == METHOD_NAME) {
            uint64_t id = art_number(&rest, kind == THREAD_NAME ? 4 : 8);
            struct bytes text = bytes_take(&rest, art_number(&rest, 2));
            if (text.next && kind == THREAD_NAME)
                art_trace_name_thread(trace, id, text);
            else if (text.next)
                art_trace_name_method(trace, id, text);
        } else {
            bytes_take(&rest, kind == SUMMARY ? 2 : UINT64_MAX);
            art_trace_read_summary(trace, &rest);
            break;
        }
    }
    return blocks;
}

// Leaves the method's id in `*method`, or 0 if the record has none. Returns false at damage.
static bool next_record(struct block *block, enum layout layout, bool is_dual, struct art_record *record,
                        uint64_t *method)
{
    struct bytes *bytes = &block->records;
    if (layout == METHOD_FIRST)
        block->method += signed_leb(bytes);
    block->time += layout == METHOD_FIRST ? wire_varint(bytes) : signed_leb(bytes);
    block->cpu += is_dual ? wire_varint(bytes) : 0;
    unsigned action = (layout == METHOD_FIRST ? block->method : block->time) & ART_ACTION_MASK;
    if (layout == TIME_FIRST && action == ART_ENTER)
        block->method += signed_leb(bytes);
    *method = layout == METHOD_FIRST ? block->method - action : action == ART_ENTER ? block->method : 0;
    uint64_t time = layout == METHOD_FIRST ? block->time : block->time >> ART_ACTION_BITS;
    *record = (struct art_record){time, is_dual ? block->cpu : time, ART_INNERMOST, .action = action};
    block->count--;
    return bytes->next && action <= ART_UNWIND;
}

// How much speaks for a layout: the records that have a known method, and the blocks that end exactly.
static size_t try_layout(struct art_trace *trace, const block_list *blocks, enum layout layout, bool is_dual)
{
    size_t tried = 0, score = 0;
    VEC_EACH (original, blocks) {
        struct block block = *original;
        struct art_record record;
        uint64_t method;
        while (block.count && tried++ < RECORDS_TRIED &&
               next_record(&block, layout, is_dual, &record, &method)) {
            uint32_t place = art_trace_method(trace, method);
            score += trace->methods.items[place].name != NULL;
        }
        score += !block.count && block.records.next && !block.records.left;
    }
    return score;
}

static void read_blocks(struct art_trace *trace, block_list *blocks, enum layout layout, bool is_dual)
{
    VEC_EACH (block, blocks) {
        while (block->count && !trace->is_cut) {
            struct art_record record;
            uint64_t method;
            trace->is_cut = !next_record(block, layout, is_dual, &record, &method);
            if (!trace->is_cut && (layout == METHOD_FIRST || record.action == ART_ENTER))
                record.method = art_trace_method(trace, method);
            trace->is_cut = trace->is_cut || !art_trace_add(trace, block->thread, record);
        }
        trace->is_cut |= block->records.left > 0;
    }
}

struct clock_scale {
    uint64_t origin;
    double ns; // in one unit
};

// Where the header has no rate, all that tells it is that the records cover about the trace's time.
static struct clock_scale scale_of_ticks(struct art_trace *trace, uint64_t start_ticks, uint64_t hertz)
{
    uint64_t first = UINT64_MAX, last = 0;
    VEC_EACH (thread, &trace->threads) {
        VEC_EACH (record, &thread->records) {
            first = MIN(first, record->wall);
            last = MAX(last, record->wall);
        }
    }
    if (hertz)
        return (struct clock_scale){first >= start_ticks ? start_ticks : 0,
                                    (double)NS_PER_SECOND / (double)hertz};
    trace->rate_is_guessed = true;
    return (struct clock_scale){
        first, trace->elapsed_ns && last > first ? (double)trace->elapsed_ns / (double)(last - first) : 1};
}

static uint64_t to_ns(uint64_t time, struct clock_scale scale, uint64_t earliest_ns)
{
    double ns = (double)(time - MIN(time, scale.origin)) * scale.ns + 0.5;
    return MAX(ns < (double)ART_MAX_NS ? (uint64_t)ns : ART_MAX_NS, earliest_ns);
}

void art_read_compact(struct art_trace *trace, struct bytes rest, unsigned version)
{
    struct bytes header = bytes_take(&rest, ART_HEADER_BYTES - 6);
    uint64_t start = bytes_u64(&header), start_ticks = bytes_u64(&header), hertz = bytes_u64(&header);
    bool is_dual = version == DUAL_CLOCK_VERSION;
    block_list blocks = read_packets(trace, rest);
    enum layout layout = hertz || try_layout(trace, &blocks, TIME_FIRST, is_dual) >
                                      try_layout(trace, &blocks, METHOD_FIRST, is_dual)
                             ? TIME_FIRST
                             : METHOD_FIRST;
    read_blocks(trace, &blocks, layout, is_dual);
    VEC_FREE(&blocks);

    trace->has_cpu = is_dual || trace->summary_says_cpu;
    trace->has_wall = is_dual || !trace->summary_says_cpu;
    uint64_t unit_ns = trace->summary_says_us ? NS_PER_US : 1;
    trace->start_ns = start * unit_ns;
    struct clock_scale cpu = {0, (double)unit_ns};
    struct clock_scale wall =
        layout == TIME_FIRST && trace->has_wall ? scale_of_ticks(trace, start_ticks, hertz) : cpu;
    VEC_EACH (thread, &trace->threads) {
        struct art_record before = {0};
        cpu.origin = thread->records.count && is_dual ? thread->records.items[0].cpu : 0;
        VEC_EACH (record, &thread->records) {
            record->wall = to_ns(record->wall, wall, before.wall);
            record->cpu = to_ns(record->cpu, cpu, before.cpu);
            before = *record;
        }
    }
}
