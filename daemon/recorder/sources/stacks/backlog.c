#include "daemon/recorder/sources/stacks/backlog.h"

#include <string.h>

// At 4 kHz, with 12 KB of stack in use, this is two seconds: twice what the largest unwind tables take.
enum {
    MAX_SAMPLE_BYTES = 96 << 20,
    MAX_BYTES = 104 << 20,
};

struct backlog_entry {
    struct backlog_entry *next;
    size_t size;
    struct pending_record pending;
    uint64_t payload[];
};

static const void *copy_payload(uint8_t **room, const void *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    *room += size;
    return memcpy(*room - size, bytes, size);
}

bool backlog_push(struct backlog *backlog, const struct pending_record *pending)
{
    bool is_sample = pending->record.type == PERF_RECORD_SAMPLE;
    const struct perf_sample *sample = &pending->record.sample;
    size_t size = sizeof(struct backlog_entry);
    if (is_sample)
        size += (sample->chain_length + sample->register_count) * sizeof(uint64_t) + sample->stack_size;
    if (backlog->bytes + size > (is_sample ? MAX_SAMPLE_BYTES : MAX_BYTES))
        return false;

    struct backlog_entry *entry = xmalloc(size);
    *entry = (struct backlog_entry){.size = size, .pending = *pending};
    if (is_sample) {
        struct perf_sample *copy = &entry->pending.record.sample;
        uint8_t *room = (uint8_t *)entry->payload;
        copy->chain = copy_payload(&room, sample->chain, sample->chain_length * sizeof(uint64_t));
        copy->registers = copy_payload(&room, sample->registers, sample->register_count * sizeof(uint64_t));
        copy->stack = copy_payload(&room, sample->stack, sample->stack_size);
        copy->raw = NULL;
    } else if (pending->record.type == PERF_RECORD_MMAP2) {
        entry->pending.record.mapping.path = NULL; // the module has it
    }
    if (pending->module)
        module_hold(pending->module);

    *(backlog->first ? &backlog->last->next : &backlog->first) = entry;
    backlog->last = entry;
    backlog->bytes += size;
    return true;
}

const struct pending_record *backlog_peek(const struct backlog *backlog)
{
    return backlog->first ? &backlog->first->pending : NULL;
}

void backlog_pop(struct backlog *backlog)
{
    struct backlog_entry *entry = backlog->first;
    backlog->first = entry->next;
    backlog->bytes -= entry->size;
    module_release(entry->pending.module);
    free(entry);
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->first)
        backlog_pop(backlog);
}
