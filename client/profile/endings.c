#include "client/profile/endings.h"

#include "client/naming/java.h"

// `name` is for JSON. `text` has the cause and the remedy.
struct reason {
    const char *name, *text;
};

// Kinds of ENDING_NO_RULE that have other remedies.
enum {
    CUT_AT_JIT = ENDING_COUNT,
    CUT_AT_UNREAD_FILE,
    CUT_KIND_COUNT,
};

static const struct reason ending_reasons[CUT_KIND_COUNT] = {
    [ENDING_WHOLE] = {"whole", NULL},
    [ENDING_INFERRED] = {"inferred", "are inferred from frame pointers, which can skip a caller unseen; with "
                                     "--call-graph dwarf, that happens only in code without unwind tables"},
    [ENDING_JOINED] = {"joined", "were deeper than the kernel's copy; their outer frames are inferred from "
                                 "the thread's memory just afterwards"},
    [ENDING_NOT_RECORDED] = {"not_recorded",
                             "were recorded without callers, so total time is only self time; "
                             "use --call-graph dwarf"},
    [ENDING_COPY_TOO_SMALL] = {"copy_too_small", "where the kernel's copy of the stack ended; raise "
                                                 "--stack-size (65528 at most), or use --call-graph fp"},
    [ENDING_NO_RULE] = {"no_rule", "at code with neither unwind tables nor frame pointers; build it with "
                                   "-funwind-tables or -fno-omit-frame-pointer"},
    [ENDING_TOO_DEEP] = {"too_deep", "at the limit on frames; for --call-graph fp, the sysctl "
                                     "kernel.perf_event_max_stack raises it"},
    [ENDING_UNREADABLE] = {"unreadable", "because the kernel could not copy the stack, as during an exec, an "
                                         "exit or a fault on the stack, or past a large buffer on the stack "
                                         "that was never written; --call-graph fp needs no copy"},
    [ENDING_BAD_FRAME] = {"bad_frame", "at a frame that led outside the program's code or stack; check that "
                                       "code's unwind tables, or try another --call-graph"},
    [ENDING_OTHER_STACK] =
        {"other_stack",
         "where a signal handler's own stack ends, since the kernel copies only one; try --call-graph fp"},
    [ENDING_SIMPLEPERF] = {"simpleperf",
                           "where simpleperf's unwinder stopped, short of a function that threads are known "
                           "to begin in; it needs each file's unwind tables, and a stack of at most 64 KB"},
    [ENDING_OTHER_CUT] = {"other", "for a reason that this release does not know; use a newer perfctl"},
    [CUT_AT_JIT] = {NULL, "at JIT code whose name and unwind table could not be had from ART; compile the "
                          "app with cmd package compile -f -m speed PACKAGE"},
    [CUT_AT_UNREAD_FILE] = {NULL,
                            "in a file that is missing or could not be read, and so gave no unwind tables"},
};

const char *ending_name(enum stack_ending ending)
{
    return ending_reasons[ending].name;
}

// ENDING_NO_RULE, or one of the kinds that are told apart from it.
static size_t kind_of_cut_at(const struct profile *profile, uint32_t stack)
{
    const struct profile_function *function = &profile->functions.items[profile_function_of(profile, stack)];
    const struct profile_library *library = &profile->libraries.items[function->library];
    if (library->kind == CODE_GENERATED && !function->named && java_home_of(library) == JAVA_JIT)
        return CUT_AT_JIT;
    return library->kind == CODE_FILE && *library->problem ? CUT_AT_UNREAD_FILE : ENDING_NO_RULE;
}

// No compiler flag helps where the tables were only out of reach, which the outermost frame shows.
static void split_no_rule(const struct profile *profile, uint32_t event, uint64_t counts[CUT_KIND_COUNT])
{
    uint8_t *kinds = xmalloc(profile->stacks.count);
    kinds[EMPTY_STACK] = ENDING_NO_RULE;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        uint32_t caller = profile->stacks.items[stack].caller;
        kinds[stack] = caller == EMPTY_STACK ? kind_of_cut_at(profile, stack) : kinds[caller];
    }
    const struct profile_samples *samples = &profile->samples;
    counts[ENDING_NO_RULE] = 0;
    for (size_t i = 0; i < samples->count; i++)
        if (samples->event[i] == event && samples->ending[i] == ENDING_NO_RULE)
            counts[kinds[samples->stack[i]]]++;
    free(kinds);
}

cause_list endings_of_cut_stacks(const struct profile *profile, const struct tally *tally)
{
    uint64_t counts[CUT_KIND_COUNT] = {0};
    memcpy(counts, tally->endings, sizeof tally->endings);
    if (counts[ENDING_NO_RULE])
        split_no_rule(profile, tally->event, counts);
    cause_list causes = {0};
    for (size_t kind = ENDING_FIRST_CUT; kind < CUT_KIND_COUNT; kind++)
        if (counts[kind])
            VEC_PUSH(&causes, ((struct cause){counts[kind], ending_reasons[kind].text}));
    return causes;
}

cause_list endings_of_uncut_stacks(const struct profile *profile, const struct tally *tally)
{
    cause_list causes = {0};
    for (size_t ending = ENDING_INFERRED; ending < ENDING_FIRST_CUT; ending++)
        // A wait that began before the recording, or with its thread, has no stack to record.
        if (tally->endings[ending] &&
            !(ending == ENDING_NOT_RECORDED && profile->events.items[tally->event].off_cpu))
            VEC_PUSH(&causes, ((struct cause){tally->endings[ending], ending_reasons[ending].text}));
    return causes;
}
