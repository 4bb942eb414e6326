#include "daemon/recorder/sampling/backlog.h"

#include <string.h>

#include "daemon/recorder/sampling/events.h"
#include "daemon/recorder/sampling/stack_packer.h"

enum {
    PACK_FROM_BYTES = 256 << 10,
    // At 4 kHz, with 4 KB changed in each stack, this is three seconds: three times what the largest unwind
    // tables take.
    MAX_SAMPLE_BYTES = 48 << 20,
    MAX_BYTES = 56 << 20,
};

struct backlog_entry {
    struct backlog_entry *next;
    size_t size;
    bool is_packed;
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

static struct stack_origin origin_of(const struct perf_record *record)
{
    uint64_t registers[MAX_REGISTERS];
    const struct arch *arch =
        arch_read_perf_registers(NATIVE_ARCH, record->sample.is_32_bit, record->sample.registers, registers);
    return (struct stack_origin){record->tid, registers[arch->sp]};
}

bool backlog_push(struct backlog *backlog, const struct pending_record *pending)
{
    bool is_sample = pending->record.type == PERF_RECORD_SAMPLE;
    const struct perf_sample *sample = &pending->record.sample;
    size_t size = sizeof(struct backlog_entry);
    if (is_sample)
        size +=
            (sample->chain_length + sample->user_chain_length + sample->register_count) * sizeof(uint64_t);
    // Before packing, since what has been packed must be unpacked.
    if (backlog->bytes + size > (is_sample ? MAX_SAMPLE_BYTES : MAX_BYTES))
        return false;

    const uint8_t *stack = is_sample ? sample->stack : NULL;
    size_t stack_size = stack ? sample->stack_size : 0;
    bool is_packed = stack && sample->registers && backlog->bytes > PACK_FROM_BYTES;
    if (is_packed) {
        if (!backlog->packer)
            backlog->packer = stack_packer_new();
        stack =
            stack_packer_pack(backlog->packer, origin_of(&pending->record), stack, stack_size, &stack_size);
    }
    size += stack_size;

    struct backlog_entry *entry = xmalloc(size);
    *entry = (struct backlog_entry){.size = size, .is_packed = is_packed, .pending = *pending};
    if (is_sample) {
        struct perf_sample *copy = &entry->pending.record.sample;
        uint8_t *room = (uint8_t *)entry->payload;
        copy->chain = copy_payload(&room, sample->chain, sample->chain_length * sizeof(uint64_t));
        copy->user_chain =
            copy_payload(&room, sample->user_chain, sample->user_chain_length * sizeof(uint64_t));
        copy->registers = copy_payload(&room, sample->registers, sample->register_count * sizeof(uint64_t));
        copy->stack = copy_payload(&room, stack, stack_size);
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

    struct backlog_entry *next = backlog->first;
    if (!next) {
        stack_packer_free(backlog->packer);
        backlog->packer = NULL;
    } else if (next->is_packed) {
        struct perf_sample *sample = &next->pending.record.sample;
        sample->stack = stack_packer_unpack(backlog->packer, origin_of(&next->pending.record), sample->stack,
                                            sample->stack_size);
    }
}

void backlog_clear(struct backlog *backlog)
{
    while (backlog->first)
        backlog_pop(backlog);
}
