// The tables of samples, their stacks and their events.
#include "client/model/sample_terms.h"
#include "client/query/tables/table.h"

static bool is_wanted(const struct table_source *source, size_t sample)
{
    return source->events & EVENT_BIT(source->profile->samples.event[sample]);
}

static void queried_sample_columns(struct cells *out, const void *row)
{
    const struct profile_samples *samples = &((const struct profile *)out->context)->samples;
    const size_t *i = row;
    ID_FIELD("thread_id", samples->thread[*i]);
    ID_FIELD("stack_id", samples->stack[*i] == EMPTY_STACK ? NOBODY : samples->stack[*i]);
    FIELDS_OF(sample_columns, i);
}

static void fill_samples(struct table_writer *writer, const struct table_source *source)
{
    writer->cells.context = source->profile;
    uint8_t first_event = 0;
    bool has_several = false, has_any = false;
    for (size_t i = 0; i < source->profile->samples.count; i++) {
        if (!is_wanted(source, i))
            continue;
        writer->add(writer, &i);
        first_event = has_any ? first_event : source->profile->samples.event[i];
        has_any = true;
        has_several |= first_event != source->profile->samples.event[i];
    }
    if (!has_several)
        return;
    char *names = profile_event_names(source->profile, source->events);
    VEC_PUSH(source->notes,
             xasprintf("the samples are of several events, whose weights do not add up: %s", names));
    free(names);
}

const struct query_table samples_table = {
    "samples",
    "Samples of every event, unless -e or --time chooses one. weight is in the event's unit, function is the "
    "innermost, and stack reads 'leaf < caller < root'. A truncated stack lacks its outer callers.",
    queried_sample_columns, fill_samples, TABLE_FROM_SELECTION};

struct stack_row {
    uint32_t stack, depth;
    const struct stack_frame *frame;
    bool is_repeat;
};

static void stack_columns(struct cells *out, const void *row)
{
    const struct profile *profile = out->context;
    const struct stack_row *call = row;
    ID_FIELD("stack_id", call->stack);
    FIELD("depth", UNIT_COUNT, call->depth);
    FIELD("function", UNIT_SUBJECT, profile->functions.items[call->frame->function].name);
    FIELD("library", UNIT_WORDS, profile->libraries.items[call->frame->library].path);
    FIELD("source", UNIT_WORDS, NONEMPTY(call->frame->source));
    FIELD("line", UNIT_NUMBER, NONZERO(call->frame->line));
    FIELD("is_repeat", UNIT_FLAG, call->is_repeat);
}

static void fill_stacks(struct table_writer *writer, const struct table_source *source)
{
    const struct profile *profile = writer->cells.context = source->profile;
    bool *is_sampled = xcalloc(profile->stacks.count, sizeof *is_sampled);
    uint32_t *last_stack_of = xcalloc(profile->functions.count + 1, sizeof *last_stack_of);
    for (size_t i = 0; i < profile->samples.count; i++)
        is_sampled[profile->samples.stack[i]] |= is_wanted(source, i);
    for (uint32_t stack = EMPTY_STACK + 1; stack < profile->stacks.count; stack++) {
        for (uint32_t at = stack, depth = 0; is_sampled[stack] && at != EMPTY_STACK;
             at = profile->stacks.items[at].caller, depth++) {
            const struct stack_frame *frame = &profile->stack_frames.items[profile->stacks.items[at].frame];
            writer->add(writer,
                        &(struct stack_row){stack, depth, frame, last_stack_of[frame->function] == stack});
            last_stack_of[frame->function] = stack;
        }
    }
    free(is_sampled);
    free(last_stack_of);
}

const struct query_table stacks_table = {"stacks",
                                         "Each function on each sampled stack; depth 0 is the innermost. "
                                         "Leave out is_repeat to count recursion once.",
                                         stack_columns, fill_stacks, TABLE_FROM_SELECTION};

static void event_columns(struct cells *out, const void *row)
{
    const struct profile *profile = out->context;
    const struct profile_event *event = row;
    FIELD("event", UNIT_SUBJECT, event->name);
    FIELD("unit", UNIT_WORDS, NONEMPTY(event->unit));
    FIELD("lost", UNIT_COUNT, profile_lost_samples(profile, event - profile->events.items));
    FIELD("unsampled_weight", UNIT_COUNT, KNOWN_IF(event->is_counted, event->unsampled));
}

static void fill_events(struct table_writer *writer, const struct table_source *source)
{
    const struct profile *profile = writer->cells.context = source->profile;
    VEC_EACH (event, &profile->events)
        if (*event->name && source->events & EVENT_BIT(event - profile->events.items))
            writer->add(writer, event);
}

const struct query_table events_table = {
    "events", "What was sampled. The report's totals also have unsampled_weight, which is in no sample.",
    event_columns, fill_events, TABLE_FROM_SELECTION};
