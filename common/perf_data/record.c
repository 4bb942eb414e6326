#include "common/perf_data/record.h"

#include "common/base/clock.h"
#include "common/base/memory.h"

#define WORD sizeof(uint64_t)

static size_t words_for(uint64_t flags, uint64_t wanted)
{
    size_t count = 0;
    for (flags &= wanted; flags; flags &= flags - 1)
        count++;
    return count;
}

static struct bytes last_words(struct bytes body, size_t count)
{
    return bytes_part(body, (uint64_t)body.left - count * WORD, count * WORD);
}

uint64_t perf_data_record_id(const struct perf_data_attributes *any, uint32_t type, struct bytes body)
{
    uint64_t fields = any->sample_type;
    if (!(fields & (FIELD_IDENTIFIER | FIELD_ID)) ||
        (type != RECORD_SAMPLE && !(any->flags & ATTRIBUTE_SAMPLE_ID_ALL)))
        return 0;
    if (type != RECORD_SAMPLE)
        body = last_words(body,
                          fields & FIELD_IDENTIFIER ? 1 : 1 + words_for(fields, FIELD_STREAM_ID | FIELD_CPU));
    else if (!(fields & FIELD_IDENTIFIER))
        bytes_take(&body, words_for(fields, FIELD_IP | FIELD_TID | FIELD_TIME | FIELD_ADDRESS) * WORD);
    return bytes_u64(&body);
}

// `skipped` are the fields that may lie between the time and the CPU.
static struct perf_data_stamp read_stamp(struct bytes *bytes, uint64_t fields, uint64_t skipped)
{
    struct perf_data_stamp stamp = {0};
    if (fields & FIELD_TID) {
        stamp.pid = bytes_u32(bytes);
        stamp.tid = bytes_u32(bytes);
    }
    if (fields & FIELD_TIME)
        stamp.time_ns = bytes_u64(bytes);
    bytes_take(bytes, words_for(fields, skipped) * WORD);
    if (fields & FIELD_CPU)
        stamp.cpu = bytes_u64(bytes);
    return stamp;
}

struct perf_data_stamp perf_data_record_stamp(const struct perf_data_attributes *attributes,
                                              struct bytes body)
{
    uint64_t fields = attributes->flags & ATTRIBUTE_SAMPLE_ID_ALL ? attributes->sample_type : 0;
    struct bytes trailer =
        last_words(body, words_for(fields, FIELD_TID | FIELD_TIME | FIELD_ID | FIELD_STREAM_ID | FIELD_CPU |
                                               FIELD_IDENTIFIER));
    return read_stamp(&trailer, fields, FIELD_ID | FIELD_STREAM_ID);
}

static void skip_counts(struct bytes *body, uint64_t format)
{
    uint64_t count = format & READ_GROUP ? bytes_u64(body) : 1;
    bytes_take(body, words_for(format, READ_TIME_ENABLED | READ_TIME_RUNNING) * WORD);
    bytes_take_array(body, count, (1 + words_for(format, READ_ID | READ_LOST)) * WORD);
}

static void skip_branches(struct bytes *body, uint64_t kind)
{
    uint64_t count = bytes_u64(body);
    bytes_take(body, words_for(kind, BRANCH_HARDWARE_INDEX) * WORD);
    bytes_take_array(body, count, (3 + words_for(kind, BRANCH_COUNTERS)) * WORD);
}

static void read_user_state(struct bytes *body, const struct perf_data_attributes *attributes,
                            struct perf_data_sample *sample)
{
    uint64_t abi = attributes->sample_type & FIELD_USER_REGISTERS ? bytes_u64(body) : 0;
    if (abi) {
        sample->is_32_bit = abi == REGISTERS_32_BIT;
        sample->registers = bytes_take(body, words_for(attributes->sample_regs_user, UINT64_MAX) * WORD);
    }
    uint64_t room = attributes->sample_type & FIELD_USER_STACK ? bytes_u64(body) : 0;
    if (room) {
        sample->stack = bytes_take(body, room);
        uint64_t copied = bytes_u64(body);
        sample->stack.left = MIN(sample->stack.left, copied);
        // simpleperf cuts the room down to what was copied, and the kernel to what a record can hold.
        sample->stack_fills_copy = copied >= room && room + 4096 > attributes->sample_stack_user;
    }
}

uint64_t perf_data_fixed_period(const struct perf_data_attributes *attributes)
{
    uint64_t rate = attributes->period_or_frequency;
    if (!(attributes->flags & ATTRIBUTE_FREQUENCY))
        return rate;
    // The kernel turns a clock's frequency into a period once, and keeps adjusting any other event's.
    bool is_clock = attributes->type == EVENT_TYPE_SOFTWARE && attributes->config <= SOFTWARE_TASK_CLOCK;
    return is_clock && rate ? NS_PER_SECOND / rate : 0;
}

bool perf_data_record_sample(const struct perf_data_attributes *attributes, struct bytes body,
                             struct perf_data_sample *sample)
{
    uint64_t fields = attributes->sample_type;
    *sample = (struct perf_data_sample){0};
    if (fields & FIELD_IDENTIFIER)
        bytes_u64(&body);
    if (fields & FIELD_IP)
        sample->ip = bytes_u64(&body);
    sample->stamp = read_stamp(&body, fields, FIELD_ADDRESS | FIELD_ID | FIELD_STREAM_ID);
    sample->period = fields & FIELD_PERIOD ? bytes_u64(&body) : MAX(perf_data_fixed_period(attributes), 1);
    if (fields & FIELD_READ)
        skip_counts(&body, attributes->read_format);
    if (fields & FIELD_CALLCHAIN) {
        uint64_t length = bytes_u64(&body);
        sample->chain = bytes_take_array(&body, length, WORD);
    }
    if (fields & FIELD_RAW)
        bytes_counted(&body);
    if (fields & FIELD_BRANCH_STACK)
        skip_branches(&body, attributes->branch_sample_type);
    read_user_state(&body, attributes, sample);
    return body.next;
}
