#include "common/perfetto/clocks.h"
#include "common/perfetto/decoder_parts.h"
#include "common/perfetto/ftrace.h"
#include "common/perfetto/heap_profile.h"

struct perfetto_decoder *perfetto_decoder_new(struct perfetto_listener listener)
{
    return NEW_WITH(struct perfetto_decoder, .listener = listener, .summary.start_ns = UINT64_MAX);
}

bool perfetto_decoder_feed(struct perfetto_decoder *decoder, const void *bytes, size_t size)
{
    perfetto_framer_feed(&decoder->framer, decoder, (struct bytes){bytes, size});
    return !decoder->summary.expands_too_far;
}

void perfetto_decoder_feed_packet(struct perfetto_decoder *decoder, const void *bytes, size_t size)
{
    if (!perfetto_read_packet(decoder, (struct bytes){bytes, size}))
        perfetto_lose_bytes(decoder);
}

const struct perfetto_summary *perfetto_decoder_settle(struct perfetto_decoder *decoder)
{
    ftrace_gaps_settle(decoder);
    perfetto_clocks_forget_old(decoder);
    return &decoder->summary;
}

void perfetto_decoder_allow_unpacking(struct perfetto_decoder *decoder, uint64_t bytes)
{
    decoder->max_unpacked_bytes = bytes;
}

static void hold_time(struct perfetto_summary *summary, uint64_t time_ns)
{
    summary->start_ns = MIN(summary->start_ns, time_ns);
    summary->end_ns = MAX(summary->end_ns, time_ns);
}

const struct perfetto_summary *perfetto_decoder_finish(struct perfetto_decoder *decoder)
{
    perfetto_session_finish(decoder, !perfetto_framer_finish(&decoder->framer, decoder));
    // Finishing one state may add another.
    for (size_t i = 0; i < decoder->states.count; i++)
        if (decoder->states.items[i].kind->finish)
            decoder->states.items[i].kind->finish(decoder, decoder->states.items[i].state);
    ftrace_finish(decoder);
    for (unsigned kind = 0; trace_kind_facts(kind); kind++)
        decoder->summary.given |= decoder->kinds >> kind & 1 ? trace_kind_facts(kind)->source : 0;
    if (decoder->summary.start_ns > decoder->summary.end_ns)
        hold_time(&decoder->summary, decoder->described_ns);
    return &decoder->summary;
}

void perfetto_decoder_free(struct perfetto_decoder *decoder)
{
    MAP_EACH (struct perfetto_sequence, sequence, &decoder->sequences)
        perfetto_sequence_clear(sequence);
    map_free_with_values(&decoder->sequences);
    perfetto_states_free(&decoder->states);
    VEC_FREE(&decoder->summary.problems);
    VEC_FREE(&decoder->framer.held);
    free(decoder);
}

void perfetto_emit(struct perfetto_decoder *decoder, const struct trace_event *event)
{
    if (event->kind != TRACE_KIND(THREAD) && event->kind != TRACE_KIND(CPU))
        hold_time(&decoder->summary, event->time_ns);
    else
        decoder->described_ns = MAX(decoder->described_ns, event->time_ns);
    decoder->kinds |= UINT64_C(1) << event->kind;
    decoder->listener.event(decoder->listener.context, event);
}

void perfetto_emit_sample(struct perfetto_decoder *decoder, uint64_t time_ns,
                          const struct perfetto_sample *sample)
{
    hold_time(&decoder->summary, time_ns);
    if (decoder->listener.sample)
        decoder->listener.sample(decoder->listener.context, sample);
}

void perfetto_emit_heap_dump(struct perfetto_decoder *decoder, const struct perfetto_heap_dump *dump)
{
    hold_time(&decoder->summary, dump->time_ns);
    if (decoder->listener.heap_dump)
        decoder->listener.heap_dump(decoder->listener.context, dump);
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

void perfetto_lose_bytes(struct perfetto_decoder *decoder)
{
    static const struct perfetto_problem damage = {"damaged part", "of the file had to be skipped", true};
    perfetto_count(decoder, &damage, 1);
    ftrace_gaps_damage(decoder);
    decoder->damages++;
}

struct perfetto_summary *perfetto_summary(struct perfetto_decoder *decoder)
{
    return &decoder->summary;
}

void *perfetto_state(struct perfetto_decoder *decoder, const struct perfetto_state_kind *kind)
{
    return perfetto_states_get(&decoder->states, kind);
}
