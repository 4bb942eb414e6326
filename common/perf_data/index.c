#include <inttypes.h>

#include "common/perf_data/parts.h"
#include "common/perf_data/record.h"

// Sums of weights stay exact, and no time is so late that adding a wait to it overflows.
#define MAX_WEIGHT (UINT64_C(1) << 62)
#define MAX_TIME_NS (UINT64_C(1) << 62)

typedef VEC(uint8_t) buffer;

struct indexer {
    struct perf_data *data;
    bool piped;
    uint64_t time_ns; // the latest record's, for those that have none
    uint64_t weight, lost_records, lost_samples;
    buffer split;
    piece_list compressed;
};

// Returns false if the file has several events and the record is of none of them.
static bool find_event(const struct perf_data *data, uint32_t type, struct bytes body, uint32_t *event)
{
    *event = 0;
    if (data->events.count <= 1)
        return data->events.count;
    uint64_t id = perf_data_record_id(&data->events.items[0].attributes, type, body);
    uintptr_t found = map_get(&data->event_of_id, id);
    *event = found ? found - 1 : 0;
    return found || type != RECORD_SAMPLE;
}

static void add_entry(struct indexer *indexer, const uint8_t *record, uint32_t event)
{
    struct perf_data *data = indexer->data;
    struct perf_data_entry entry = {indexer->time_ns, record, event, data->entries.count};
    VEC_PUSH(&data->entries, entry);
}

static void index_sample(struct indexer *indexer, const uint8_t *record, struct bytes body)
{
    struct perf_data *data = indexer->data;
    struct perf_data_sample sample;
    uint32_t event;
    if (!find_event(data, RECORD_SAMPLE, body, &event) ||
        !perf_data_record_sample(&data->events.items[event].attributes, body, &sample) ||
        sample.period > MAX_WEIGHT - indexer->weight) {
        data->damaged_samples++;
        return;
    }
    indexer->weight += sample.period;
    // The sums of 'perf record --off-cpu' come last, with made-up times.
    indexer->time_ns = sample.stamp.time_ns < MAX_TIME_NS ? sample.stamp.time_ns : data->end_ns;
    data->start_ns = data->samples++ ? MIN(data->start_ns, indexer->time_ns) : indexer->time_ns;
    data->end_ns = MAX(data->end_ns, indexer->time_ns);
    data->events.items[event].samples++;
    add_entry(indexer, record, event);
}

static void add_loss(struct indexer *indexer, Perfd__LossCause cause, uint64_t count)
{
    VEC_PUSH(&indexer->data->losses, (struct perf_data_loss){cause, count, indexer->time_ns});
}

static void index_kernel_record(struct indexer *indexer, const uint8_t *record,
                                struct perf_data_record_header header, struct bytes body)
{
    struct perf_data *data = indexer->data;
    uint32_t event;
    if (!find_event(data, header.type, body, &event))
        return;
    const struct perf_data_attributes *attributes = &data->events.items[event].attributes;
    if (attributes->flags & ATTRIBUTE_SAMPLE_ID_ALL) {
        uint64_t time_ns = perf_data_record_stamp(attributes, body).time_ns;
        indexer->time_ns = time_ns < MAX_TIME_NS ? time_ns : 0;
    }

    switch (header.type) {
    case RECORD_LOST: {
        bytes_u64(&body); // an event's id
        uint64_t count = bytes_u64(&body);
        indexer->lost_records += count;
        add_loss(indexer, PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL, count);
        break;
    }
    case RECORD_LOST_SAMPLES:
        indexer->lost_samples += header.misc & MISC_FILTERED ? 0 : bytes_u64(&body);
        break;
    case RECORD_THROTTLE:
        add_loss(indexer, PERFD__LOSS_CAUSE__LOSS_CAUSE_THROTTLED, 1);
        break;
    case RECORD_MMAP:
    case RECORD_MMAP2:
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_EXIT:
        add_entry(indexer, record, event);
        break;
    case RECORD_SWITCH:
    case RECORD_SWITCH_CPU_WIDE:
        data->has_switches = true;
        add_entry(indexer, record, event);
        break;
    }
}

static void read_piped_event(struct perf_data *data, struct bytes body)
{
    struct bytes front = body;
    bytes_u32(&front); // its type
    struct bytes attributes = bytes_take(&body, bytes_u32(&front));
    if (attributes.next)
        perf_data_add_event(data, attributes, body);
}

static void read_event_ids(struct perf_data *data, struct bytes body)
{
    for (bytes_u64(&body); body.left;) {
        uint64_t event = bytes_u64(&body), id = bytes_u64(&body);
        if (event < data->events.count)
            map_put(&data->event_of_id, id, event + 1);
    }
}

// simpleperf splits a record of more than 64 KB. Of those, only the kernel's symbols matter here.
static void join_split(struct indexer *indexer, uint32_t type, struct bytes body)
{
    buffer *split = &indexer->split;
    VEC_RESERVE(split, body.left);
    split->count += body.left;
    bytes_read(&body, split->items + split->count - body.left, body.left);
    if (type != RECORD_SPLIT_END)
        return;
    struct bytes whole = {split->items, split->count};
    if ((uint32_t)bytes_u64(&whole) == RECORD_KERNEL_SYMBOLS)
        perf_codes_read_kernel_symbols(&indexer->data->codes, bytes_counted(&whole));
    split->count = 0;
}

// Returns the size of the payload that follows the record.
static uint64_t index_tool_record(struct indexer *indexer, const uint8_t *record, uint32_t type,
                                  struct bytes body)
{
    struct perf_data *data = indexer->data;
    switch (type) {
    case RECORD_ATTRIBUTES:
        if (indexer->piped)
            read_piped_event(data, body);
        break;
    case RECORD_TRACING_DATA:
        return indexer->piped ? bytes_u32(&body) : 0;
    case RECORD_AUXTRACE:
        return bytes_u64(&body);
    case RECORD_BUILD_ID:
        perf_codes_read_build_ids(&data->codes, (struct bytes){record, body.next + body.left - record});
        break;
    case RECORD_FEATURE: {
        uint64_t feature = bytes_u64(&body);
        if (feature < FEATURE_COUNT)
            data->features[feature] = body;
        break;
    }
    case RECORD_COMPRESSED:
        VEC_PUSH(&indexer->compressed, body);
        break;
    case RECORD_COMPRESSED2: {
        uint64_t size = bytes_u64(&body);
        VEC_PUSH(&indexer->compressed, bytes_take(&body, size));
        break;
    }
    case RECORD_KERNEL_SYMBOLS:
        perf_codes_read_kernel_symbols(&data->codes, bytes_counted(&body));
        break;
    case RECORD_SPLIT:
    case RECORD_SPLIT_END:
        join_split(indexer, type, body);
        break;
    case RECORD_EVENT_IDS:
        read_event_ids(data, body);
        break;
    }
    return 0;
}

// Returns what is left where no whole record begins.
static struct bytes index_records(struct indexer *indexer, struct bytes records)
{
    while (records.left) {
        struct bytes rest = records;
        struct perf_data_record_header header = {0};
        bytes_read(&rest, &header, sizeof header);
        uint64_t size = header.size | (header.type > RECORD_SIMPLEPERF ? (uint64_t)header.misc << 16 : 0);
        struct bytes body = bytes_take(&rest, size - sizeof header);
        // No tool has given out the other numbers, so they show that the sizes have led astray.
        bool is_known =
            header.type > 0 && header.type % RECORD_SIMPLEPERF < 256 && header.type < 2 * RECORD_SIMPLEPERF;
        if (!body.next || !is_known)
            break;
        if (header.type == RECORD_SAMPLE)
            index_sample(indexer, records.next, body);
        else if (header.type < RECORD_ATTRIBUTES)
            index_kernel_record(indexer, records.next, header, body);
        else if (!bytes_take(&rest, index_tool_record(indexer, records.next, header.type, body)).next)
            break;
        records = rest;
    }
    return records;
}

static bool index_compressed(struct indexer *indexer, struct error *error)
{
    struct perf_data *data = indexer->data;
    bool damaged;
    if (!perf_data_expand(data, &indexer->compressed, &damaged, error))
        return false;
    if (index_records(indexer, data->expanded).left || damaged)
        perf_data_flaw(data, "has compressed records that are damaged or cut short, so samples are missing");
    return true;
}

bool perf_data_index(struct perf_data *data, struct bytes records, bool piped, struct error *error)
{
    struct indexer indexer = {.data = data, .piped = piped};
    bool known_to_be_cut =
        records.next + records.left == data->bytes.next + data->bytes.left && data->flaws.count;
    struct bytes rest = index_records(&indexer, records);
    if (rest.left && !(known_to_be_cut && rest.left <= UINT16_MAX))
        perf_data_flaw(
            data,
            "is damaged or cut short at byte %zu: no whole record begins there, so the samples in the "
            "%zu bytes that follow are missing",
            (size_t)(rest.next - data->bytes.next), rest.left);
    bool fits = !indexer.compressed.count || index_compressed(&indexer, error);
    VEC_FREE(&indexer.compressed);
    VEC_FREE(&indexer.split);

    if (data->damaged_samples)
        perf_data_flaw(data, "is damaged: %" PRIu64 " of its samples cannot be read", data->damaged_samples);
    // Linux perf ends with each event's total of lost samples, which repeats what the kernel had reported.
    indexer.time_ns = 0;
    if (indexer.lost_samples > indexer.lost_records)
        add_loss(&indexer, PERFD__LOSS_CAUSE__LOSS_CAUSE_RING_FULL,
                 indexer.lost_samples - indexer.lost_records);
    return fits;
}
