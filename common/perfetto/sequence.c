#include "common/perfetto/sequence.h"

#include "common/perfetto/packet.h"

enum {
    ENTRY_IID = 1,
    ENTRY_TEXT = 2,
    DEFAULTS_CLOCK = 58,
    // Later fields of InternedData are extensions, which nothing here reads.
    MAX_INTERNED_FIELD = 63,
};

static struct map *table_of(const struct perfetto_sequence *sequence, uint32_t field)
{
    VEC_EACH (table, &sequence->tables)
        if (table->field == field)
            return &table->entries;
    return NULL;
}

struct perfetto_interned *perfetto_interned(const struct perfetto_sequence *sequence, uint32_t field,
                                            uint64_t iid)
{
    const struct map *table = table_of(sequence, field);
    return table ? (struct perfetto_interned *)map_get(table, iid) : NULL;
}

// One allocation holds the entry, its message and its text.
static void intern(struct map *table, struct bytes message)
{
    struct wire_field fields[ENTRY_TEXT + 1];
    WIRE_SPLIT(message, fields);
    size_t room = MIN(fields[ENTRY_TEXT].bytes.left, PERFETTO_MAX_TEXT_BYTES) + 1;
    struct perfetto_interned *entry = xmalloc(sizeof *entry + message.left + room);
    uint8_t *copy = memcpy(entry + 1, message.next, message.left);
    *entry = (struct perfetto_interned){
        .message = {copy, message.left},
        .text = wire_text(fields[ENTRY_TEXT].bytes, (char *)copy + message.left, room),
    };
    free((void *)map_get(table, fields[ENTRY_IID].value));
    map_put(table, fields[ENTRY_IID].value, (uintptr_t)entry);
}

void perfetto_sequence_intern_entry(struct perfetto_sequence *sequence, uint32_t field, struct bytes entry)
{
    if (!entry.left || field > MAX_INTERNED_FIELD)
        return;
    if (!table_of(sequence, field))
        VEC_PUSH(&sequence->tables, (struct perfetto_interned_table){.field = field});
    intern(table_of(sequence, field), entry);
}

void perfetto_sequence_intern(struct perfetto_sequence *sequence, struct bytes interned_data)
{
    WIRE_EACH (field, interned_data)
        perfetto_sequence_intern_entry(sequence, field.number, field.bytes);
}

void perfetto_sequence_set_defaults(struct perfetto_sequence *sequence, struct bytes defaults)
{
    free((void *)sequence->defaults.next);
    sequence->defaults =
        (struct bytes){defaults.left ? xmemdup(defaults.next, defaults.left) : NULL, defaults.left};
    sequence->default_clock = wire_find(defaults, DEFAULTS_CLOCK).value;
}

void perfetto_sequence_clear(struct perfetto_sequence *sequence)
{
    VEC_EACH (table, &sequence->tables)
        map_free_with_values(&table->entries);
    VEC_FREE(&sequence->tables);
    perfetto_sequence_set_defaults(sequence, (struct bytes){0});
    perfetto_states_free(&sequence->states);
}

void *perfetto_sequence_state(struct perfetto_sequence *sequence, const struct perfetto_state_kind *kind)
{
    return perfetto_states_get(&sequence->states, kind);
}

void *perfetto_states_get(perfetto_states *states, const struct perfetto_state_kind *kind)
{
    VEC_EACH (held, states)
        if (held->kind == kind)
            return held->state;
    void *state = xcalloc(1, kind->size);
    VEC_PUSH(states, (struct perfetto_held_state){kind, state});
    return state;
}

void perfetto_states_free(perfetto_states *states)
{
    VEC_EACH (held, states) {
        if (held->kind->release)
            held->kind->release(held->state);
        free(held->state);
    }
    VEC_FREE(states);
}
