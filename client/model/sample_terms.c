#include "client/model/sample_terms.h"

void sample_columns(struct cells *out, const void *row)
{
    const struct profile *profile = out->context;
    const struct profile_samples *samples = &profile->samples;
    const struct task *threads = profile->timeline.tasks.items;
    const struct thread_name *names = profile->thread_names.items;
    const struct profile_event *events = profile->events.items;
    size_t i = out->has_row ? *(const size_t *)row : 0;
    FIELD("time_ns", UNIT_TIME, samples->time_ns[i]);
    FIELD("pid", UNIT_NUMBER, NONZERO(threads[samples->thread[i]].pid));
    FIELD("tid", UNIT_NUMBER, threads[samples->thread[i]].tid);
    FIELD("process", UNIT_WORDS, NONEMPTY(names[samples->thread_name[i]].process_name));
    FIELD("thread", UNIT_WORDS, NONEMPTY(names[samples->thread_name[i]].name));
    FIELD("function", UNIT_SUBJECT,
          KNOWN_IF(samples->stack[i] != EMPTY_STACK,
                   profile->functions.items[profile_function_of(profile, samples->stack[i])].name));
    FIELD("wall_ns", UNIT_NS, KNOWN_IF(event_has_lengths(&events[samples->event[i]]), samples->weight[i]));
    FIELD("event", UNIT_WORDS, events[samples->event[i]].name);
    FIELD("weight", UNIT_COUNT, samples->weight[i]);
    FIELD("cpu", UNIT_NUMBER, NOT_NEGATIVE((int32_t)samples->cpu[i]));
    FIELD("library", UNIT_WORDS,
          KNOWN_IF(samples->stack[i] != EMPTY_STACK, profile_library_of(profile, samples->stack[i])->path));
    FIELD("truncated", UNIT_FLAG, ending_is_cut(samples->ending[i]));
    FIELD("stack", UNIT_WORDS, TAKEN(profile_describe_stack(profile, samples->stack[i], PROFILE_MAX_DEPTH)));
}
