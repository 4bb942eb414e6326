// The supplement but for its trace events. Losses and doubts come first, so that a cut file still has them.
#include "client/analysis/verdict.h"
#include "client/model/trace_log.h"
#include "client/report/exports/perfetto/perfetto_writer.h"

enum {
    ROWS_PER_PACKET = 1024
};

#define SEND(type, name, ...) \
    perfetto_send_part(writer, SUPPLEMENT(Part, part, .name = SUPPLEMENT(type, name, __VA_ARGS__)))
#define TEXT_FIELD(field) .field = (char *)from->field,
#define NUMBER_FIELD(field) .field = from->field,

static void write_opening(struct perfetto_writer *writer)
{
    const struct profile *profile = writer->profile;
    const struct timeline *timeline = &profile->timeline;
    const struct profile_origin *from = &profile->origin;
    char *left_out[SOURCE_COUNT];
    for (size_t source = 0; source < SOURCE_COUNT; source++)
        left_out[source] = from->left_out[source] ? (char *)from->left_out[source] : "";
    SEND(Opening, opening, ORIGIN_FIELDS(TEXT_FIELD, NUMBER_FIELD).start_ns = timeline->from_ns,
         .end_ns = MAX(MIN(timeline->to_ns, profile->end_ns), timeline->from_ns),
         .sources = timeline->sources, .n_source_end_ns = SOURCE_COUNT,
         .source_end_ns = profile->trace_log->source_end_ns, .n_left_out = SOURCE_COUNT, .left_out = left_out,
         .has_targets = profile->trace_log->has_targets || timeline->filters_threads);
    VEC_EACH (label, &from->labels)
        SEND(Label, label, .key = (char *)label->key, .value = (char *)label->value);
    VEC_EACH (process, &timeline->processes)
        if (process->name_inferred)
            SEND(InferredName, inferred_name, .pid = process->pid, .name = (char *)process->name);
}

// What a filter could not decide is no longer in the export to be judged, so the verdict itself is kept.
static void write_selection_notes(struct perfetto_writer *writer, event_set events)
{
    const struct profile *profile = writer->profile;
    char *text = xasprintf("this is an export of only what was recorded %s", profile->selection);
    SEND(Note, note, .text = text);
    free(text);
    tally_list tallies = tally_events(profile, events, (struct tally_request){0});
    struct verdict verdict = verdict_reach(profile, &tallies);
    VEC_EACH (problem, &verdict.problems) {
        text = xasprintf("before the export, %s", *problem);
        SEND(Note, note, .text = text, .problem = true);
        free(text);
    }
    verdict_free(&verdict);
    tally_list_free(&tallies);
}

// Returns those that it wrote: not the view of --time, nor the one that stands for none.
static event_set write_events(struct perfetto_writer *writer)
{
    const struct profile *profile = writer->profile;
    event_set events = 0;
    VEC_EACH (event, &profile->events) {
        if (event->is_copy ||
            !timeline_has(&profile->timeline, event->off_cpu ? SOURCE_OFFCPU : SOURCE_STACKS))
            break;
        struct profile_event copy = *event, *from = &copy;
        copy.is_counted &= !*profile->selection;
        SEND(Event, event, EVENT_FIELDS(TEXT_FIELD, NUMBER_FIELD));
        events |= EVENT_BIT(event - profile->events.items);
    }
    return events;
}

static void write_losses(struct perfetto_writer *writer, event_set events)
{
    const struct profile *profile = writer->profile;
    VEC_EACH (losses, &profile->losses)
        VEC_EACH (loss, &losses->list)
            SEND(Loss, loss, .events = loss == losses->list.items ? losses->events : 0, .kind = loss->kind,
                 .count = !*profile->selection ||
                                  timeline_touches(&profile->timeline, loss->first_ns, loss->last_ns)
                              ? loss->count
                              : 0,
                 .first_ns = loss->first_ns, .last_ns = loss->last_ns);
    VEC_EACH (stretch, &profile->unsampled)
        if (events & EVENT_BIT(stretch->event) && profile->events.items[stretch->event].is_counted &&
            !*profile->selection)
            SEND(Unsampled, unsampled, .event = stretch->event, .weight = stretch->weight,
                 .first_ns = stretch->first_ns, .last_ns = stretch->last_ns);
}

static void write_stacks(struct perfetto_writer *writer)
{
    const struct profile *profile = writer->profile;
    // Selecting added the last of each, and will again.
    size_t added = profile->unsampled_stack != EMPTY_STACK;
    for (size_t id = 0; id < profile->libraries.count - added; id++) {
        const struct profile_library *from = &profile->libraries.items[id];
        SEND(Library, library, LIBRARY_FIELDS(TEXT_FIELD, NUMBER_FIELD).path = (char *)from->path);
    }
    for (size_t id = 0; id < profile->functions.count - added; id++) {
        const struct profile_function *function = &profile->functions.items[id];
        SEND(Function, function, .name = (char *)function->name, .library = function->library,
             .home = function->home, .named = function->named);
    }
    for (size_t id = 0; id < profile->stack_frames.count - added; id++) {
        const struct stack_frame *frame = &profile->stack_frames.items[id];
        SEND(Frame, frame, .function = frame->function, .library = frame->library, .address = frame->address,
             .source = (char *)frame->source, .line = frame->line);
    }
    for (size_t id = EMPTY_STACK + 1, end = profile->stacks.count - added; id < end;) {
        uint32_t callers[ROWS_PER_PACKET], frames[ROWS_PER_PACKET];
        size_t count = 0;
        for (; id < end && count < ROWS_PER_PACKET; id++, count++) {
            callers[count] = profile->stacks.items[id].caller;
            frames[count] = profile->stacks.items[id].frame;
        }
        SEND(Stacks, stacks, .n_caller = count, .caller = callers, .n_frame = count, .frame = frames);
    }
}

// Returns a number for each of the profile's thread names. Threads that a filter left out would come back as
// targets.
static uint32_t *write_thread_names(struct perfetto_writer *writer)
{
    const struct profile *profile = writer->profile;
    uint32_t *numbers = xcalloc(profile->thread_names.count + 1, sizeof *numbers), written = 0;
    bool *has_samples = xcalloc(profile->thread_names.count + 1, sizeof *has_samples);
    for (size_t row = 0; row < profile->samples.count; row++)
        has_samples[profile->samples.thread_name[row]] = true;
    VEC_EACH (sampled, &profile->trace_log->sampled_threads) {
        const struct task *thread = &sampled->thread;
        if (!has_samples[sampled->thread_name] &&
            !profile_thread_as_named(profile, sampled->thread_name).selected)
            continue;
        numbers[sampled->thread_name] = written++;
        SEND(ThreadName, thread_name, .pid = thread->pid, .tid = thread->tid, .born_ns = thread->born_ns,
             .name = (char *)thread->name, .process_name = (char *)thread->process_name);
    }
    free(has_samples);
    return numbers;
}

#define COLUMN(name) .n_##name = count, .name = name

static void write_samples(struct perfetto_writer *writer, event_set events, const uint32_t *name_numbers)
{
    const struct profile_samples *samples = &writer->profile->samples;
    for (size_t row = 0; row < samples->count && !ferror(writer->out);) {
        int64_t time_delta[ROWS_PER_PACKET], weight_delta[ROWS_PER_PACKET];
        uint32_t thread_name[ROWS_PER_PACKET], stack[ROWS_PER_PACKET], cpu[ROWS_PER_PACKET],
            event[ROWS_PER_PACKET], ending[ROWS_PER_PACKET];
        size_t count = 0;
        for (struct sample before = {0}; row < samples->count && count < ROWS_PER_PACKET; row++) {
            struct sample sample = samples_get(samples, row);
            if (!(events & EVENT_BIT(sample.event)))
                continue;
            time_delta[count] = (int64_t)(sample.time_ns - before.time_ns);
            weight_delta[count] = (int64_t)(sample.weight - before.weight);
            thread_name[count] = name_numbers[sample.thread_name];
            stack[count] = sample.stack;
            cpu[count] = sample.cpu;
            event[count] = sample.event;
            ending[count++] = sample.ending;
            before = sample;
        }
        SEND(Samples, samples, COLUMN(time_delta), COLUMN(weight_delta), COLUMN(thread_name), COLUMN(stack),
             COLUMN(cpu), COLUMN(event), COLUMN(ending));
    }
}

void perfetto_write_supplement(struct perfetto_writer *writer)
{
    write_opening(writer);
    VEC_EACH (note, &writer->profile->notes)
        SEND(Note, note, .text = (char *)note->text, .problem = note->problem, .is_caveat = note->is_caveat);
    event_set events = write_events(writer);
    if (*writer->profile->selection)
        write_selection_notes(writer, events | EVENT_BIT(0));
    write_losses(writer, events);
    write_stacks(writer);
    uint32_t *name_numbers = write_thread_names(writer);
    write_samples(writer, events, name_numbers);
    free(name_numbers);
}
