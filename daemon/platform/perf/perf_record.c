#include "daemon/platform/perf/perf_record.h"

#include <stdio.h>
#include <sys/sysmacros.h>

struct sample_head {
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time;
};

// Ends every record but a sample.
struct trailer {
    uint32_t pid, tid;
    uint64_t time, id;
};

struct mmap_body {
    uint32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
};

struct comm_body {
    uint32_t pid, tid;
    char name[];
};

struct task_body {
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct reader {
    const uint64_t *next, *end;
};

// Returns NULL, from then on, past the end of the record.
static const uint64_t *take_words(struct reader *reader, uint64_t count)
{
    const uint64_t *words = reader->next;
    if (!words || count > (uint64_t)(reader->end - words))
        return reader->next = NULL;
    reader->next += count;
    return words;
}

static uint64_t take_word(struct reader *reader)
{
    const uint64_t *word = take_words(reader, 1);
    return word ? *word : 0;
}

static const void *end_of(const struct perf_event_header *raw)
{
    return (const uint8_t *)raw + raw->size;
}

static const struct trailer *trailer_of(const struct perf_event_header *raw)
{
    return (const struct trailer *)end_of(raw) - 1;
}

uint64_t perf_record_time(const struct perf_event_header *raw)
{
    return raw->type == PERF_RECORD_SAMPLE ? ((const struct sample_head *)(raw + 1))->time
                                           : trailer_of(raw)->time;
}

uint64_t perf_record_id(const struct perf_event_header *raw)
{
    return raw->type == PERF_RECORD_SAMPLE ? ((const struct sample_head *)(raw + 1))->id
                                           : trailer_of(raw)->id;
}

static void split_off_user_chain(struct perf_sample *sample)
{
    for (size_t i = 0; i < sample->chain_length; i++) {
        if (sample->chain[i] == (uint64_t)PERF_CONTEXT_USER) {
            sample->user_chain = sample->chain + i + 1;
            sample->user_chain_length = sample->chain_length - i - 1;
            sample->chain_length = i;
        }
    }
}

bool perf_record_parse_sample(const struct perf_event_header *raw, const struct perf_event_attr *attributes,
                              struct perf_record *record)
{
    const struct sample_head *head = (const void *)(raw + 1);
    *record = (struct perf_record){
        .type = PERF_RECORD_SAMPLE,
        .pid = head->pid,
        .tid = head->tid,
        .time = head->time,
        .sample = {.ip = head->ip,
                   .in_kernel = (raw->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL},
    };
    struct perf_sample *sample = &record->sample;
    struct reader reader = {(const void *)(head + 1), end_of(raw)};

    sample->period =
        attributes->sample_type & PERF_SAMPLE_PERIOD ? take_word(&reader) : attributes->sample_period;
    if (attributes->sample_type & PERF_SAMPLE_CALLCHAIN) {
        sample->chain_length = take_word(&reader);
        sample->chain = take_words(&reader, sample->chain_length);
        if (sample->chain && attributes->sample_type & PERF_SAMPLE_STACK_USER)
            split_off_user_chain(sample);
    }
    // A size of 32 bits, and the fields, are padded to whole words together.
    const uint32_t *raw_size =
        attributes->sample_type & PERF_SAMPLE_RAW ? (const void *)take_words(&reader, 1) : NULL;
    if (raw_size && take_words(&reader, *raw_size / sizeof(uint64_t))) {
        sample->raw = (const uint8_t *)(raw_size + 1);
        sample->raw_size = *raw_size;
    }
    uint64_t abi =
        attributes->sample_type & PERF_SAMPLE_REGS_USER ? take_word(&reader) : PERF_SAMPLE_REGS_ABI_NONE;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        sample->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
        sample->register_count = __builtin_popcountll(attributes->sample_regs_user);
        sample->registers = take_words(&reader, sample->register_count);
    }
    uint64_t room = attributes->sample_type & PERF_SAMPLE_STACK_USER ? take_word(&reader) : 0;
    if (room > 0) {
        sample->stack = (const uint8_t *)take_words(&reader, room / sizeof(uint64_t));
        uint64_t copied = take_word(&reader);
        sample->stack_size = MIN(copied, room);
        sample->stack_fills_copy = copied >= room;
    }
    return reader.next;
}

bool perf_record_parse(const struct perf_event_header *raw, struct perf_record *record)
{
    const struct mmap_body *mmap = (const void *)(raw + 1);
    const struct comm_body *comm = (const void *)(raw + 1);
    const struct task_body *task = (const void *)(raw + 1);
    *record = (struct perf_record){.type = raw->type, .time = perf_record_time(raw)};

    switch (raw->type) {
    case PERF_RECORD_MMAP2:
        record->pid = mmap->pid;
        record->tid = mmap->tid;
        record->mapping = (struct proc_mapping){.start = mmap->start,
                                                .end = mmap->start + mmap->size,
                                                .offset = mmap->offset,
                                                .device = makedev(mmap->major, mmap->minor),
                                                .inode = mmap->inode,
                                                .path = mmap->path};
        return true;
    case PERF_RECORD_COMM:
        record->pid = comm->pid;
        record->tid = comm->tid;
        snprintf(record->rename.name, sizeof record->rename.name, "%s", comm->name);
        record->rename.by_exec = raw->misc & PERF_RECORD_MISC_COMM_EXEC;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = task->pid;
        record->tid = task->tid;
        record->parent.pid = task->parent_pid;
        record->parent.tid = task->parent_tid;
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->type = PERF_RECORD_SWITCH;
        record->pid = trailer_of(raw)->pid;
        record->tid = trailer_of(raw)->tid;
        record->switched.out = raw->misc & PERF_RECORD_MISC_SWITCH_OUT;
        record->switched.preempted = raw->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
        return true;
    case PERF_RECORD_LOST:
        record->lost = ((const uint64_t *)(raw + 1))[1]; // after an event's id
        return true;
    default:
        return raw->type == PERF_RECORD_THROTTLE;
    }
}
