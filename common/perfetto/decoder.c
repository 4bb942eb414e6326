#include "common/perfetto/decoder_parts.h"

struct perfetto_decoder *perfetto_decoder_new(struct perfetto_listener listener)
{
    return NEW_WITH(struct perfetto_decoder, .listener = listener, .summary.start_ns = UINT64_MAX);
}

void perfetto_decoder_feed(struct perfetto_decoder *decoder, const void *bytes, size_t size)
{
    VEC_RESERVE(&decoder->partial, size);
    memcpy(decoder->partial.items + decoder->partial.count, bytes, size);
    struct bytes rest = {decoder->partial.items, decoder->partial.count + size}, next = rest;
    for (struct wire_field field; wire_next(&next, &field); rest = next)
        if (field.number == 1 && field.type == WIRE_BYTES)
            perfetto_read_packet(decoder, field.bytes);
    memmove(decoder->partial.items, rest.next, decoder->partial.count = rest.left);
}

const struct perfetto_summary *perfetto_decoder_finish(struct perfetto_decoder *decoder)
{
    // Finishing one state may add another.
    for (size_t i = 0; i < decoder->states.count; i++)
        if (decoder->states.items[i].kind->finish)
            decoder->states.items[i].kind->finish(decoder, decoder->states.items[i].state);
    decoder->summary.start_ns = MIN(decoder->summary.start_ns, decoder->summary.end_ns);
    return &decoder->summary;
}

void perfetto_decoder_free(struct perfetto_decoder *decoder)
{
    MAP_EACH (struct perfetto_sequence, sequence, &decoder->sequences)
        perfetto_sequence_clear(sequence);
    map_free_with_values(&decoder->sequences);
    perfetto_states_free(&decoder->states);
    VEC_FREE(&decoder->summary.problems);
    VEC_FREE(&decoder->partial);
    free(decoder);
}

bool perfetto_recognise(const void *head, size_t size)
{
    struct bytes rest = {head, size};
    struct wire_field packet, fields[1];
    return *rest.next == '\n' && wire_next(&rest, &packet) && packet.bytes.left &&
           WIRE_SPLIT(packet.bytes, fields) && (!rest.left || *rest.next == '\n');
}

static void hold_time(struct perfetto_summary *summary, uint64_t time_ns)
{
    summary->start_ns = MIN(summary->start_ns, time_ns);
    summary->end_ns = MAX(summary->end_ns, time_ns);
}

void perfetto_emit(struct perfetto_decoder *decoder, const struct trace_event *event)
{
    if (event->kind != TRACE_KIND(THREAD) && event->kind != TRACE_KIND(CPU))
        hold_time(&decoder->summary, event->time_ns);
    decoder->listener.event(decoder->listener.context, event);
}

void perfetto_emit_sample(struct perfetto_decoder *decoder, uint64_t time_ns,
                          const struct perfetto_sample *sample)
{
    hold_time(&decoder->summary, time_ns);
    if (decoder->listener.sample)
        decoder->listener.sample(decoder->listener.context, sample);
}

void perfetto_count(struct perfetto_decoder *decoder, const struct perfetto_problem *problem, uint64_t count)
{
    if (!count)
        return;
    VEC_EACH (known, &decoder->summary.problems) {
        if (known->problem == problem) {
            known->count += MIN(count, UINT64_MAX - known->count);
            return;
        }
    }
    VEC_PUSH(&decoder->summary.problems, (struct perfetto_count){problem, count});
}

void perfetto_count_damage(struct perfetto_decoder *decoder)
{
    static const struct perfetto_problem damage = {"damaged record", "could not be read", true};
    perfetto_count(decoder, &damage, 1);
}

struct perfetto_summary *perfetto_summary(struct perfetto_decoder *decoder)
{
    return &decoder->summary;
}

void *perfetto_state(struct perfetto_decoder *decoder, const struct perfetto_state_kind *kind)
{
    return perfetto_states_get(&decoder->states, kind);
}
