#include "client/analysis/endings.h"

#include <stdio.h>
#include <string.h>

#include "client/model/java.h"
#include "common/base/text.h"

#define JVM_FLAG "+PreserveFramePointer"

enum {
    LARGEST_COPY = 65528,
    // By default the kernel follows 127 frame pointers, which must leave room for the frames that were cut.
    SHALLOW_STACK = 64,
    // The most that perfd takes from it.
    LONGEST_CHAIN = 512,
    NAME_BYTES_SHOWN = 60,
};

// Kinds of ending that are told apart from those of enum stack_ending by the outermost frame, or the depth.
enum {
    CUT_AT_JIT = ENDING_COUNT,
    CUT_AT_UNREAD_FILE,
    CUT_AT_GENERATED,
    CUT_IN_JVM,
    CUT_AT_UNMAPPED,
    CUT_AT_NO_FRAME_POINTER,
    CUT_IN_GO,
    CUT_IN_FILE_WITH_TABLES,
    CUT_AT_CHAIN_LIMIT,
    CUT_AT_NAMELESS_ROOT,
    CUT_KIND_COUNT,
};

static const char *const ending_names[ENDING_COUNT] = {
    [ENDING_WHOLE] = "whole",
    [ENDING_INFERRED] = "inferred",
    [ENDING_JOINED] = "joined",
    [ENDING_BORROWED] = "borrowed",
    [ENDING_NOT_RECORDED] = "not_recorded",
    [ENDING_COPY_TOO_SMALL] = "copy_too_small",
    [ENDING_NO_RULE] = "no_rule",
    [ENDING_TOO_DEEP] = "too_deep",
    [ENDING_UNREADABLE] = "unreadable",
    [ENDING_BAD_FRAME] = "bad_frame",
    [ENDING_OTHER_STACK] = "other_stack",
    [ENDING_SIMPLEPERF] = "simpleperf",
    [ENDING_PERFETTO] = "perfetto",
    [ENDING_OTHER_CUT] = "other",
};

struct cut_kind {
    const char *cause;
    const char *remedy;  // that always applies, or NULL
    bool names_library;  // the fault lies in the outermost frame's code
    bool chain_may_help; // the kernel's walk of frame pointers does not have this fault
};

static const struct cut_kind cut_kinds[CUT_KIND_COUNT] = {
    [ENDING_COPY_TOO_SMALL] =
        {"where the kernel's copy of the stack ended, and nothing proved who the callers were",
         .chain_may_help = true},
    [ENDING_NO_RULE] = {"at code without unwind tables", "a C or C++ compiler adds them with -funwind-tables",
                        true},
    [ENDING_TOO_DEEP] = {"at the limit on frames, as by a very deep recursion"},
    [ENDING_UNREADABLE] =
        {"because the kernel could not copy the stack, as during an exec, an exit or a fault on "
         "the stack, or past a large buffer on the stack that was never written",
         .chain_may_help = true},
    [ENDING_BAD_FRAME] = {"at a frame whose unwind table led outside the program's code or stack",
                          .names_library = true, .chain_may_help = true},
    [ENDING_OTHER_STACK] =
        {"where a signal handler or Go's runtime had changed to another stack, since the kernel "
         "copies only one",
         .chain_may_help = true},
    [ENDING_SIMPLEPERF] =
        {"where simpleperf's unwinder stopped, short of a function that threads are known to "
         "begin in; it needs each file's unwind tables, and a stack of at most 64 KB"},
    [ENDING_PERFETTO] = {"where Perfetto's unwinder failed", .names_library = true},
    [ENDING_OTHER_CUT] = {"for a reason that this release does not know", "use a newer perfctl"},
    [CUT_AT_JIT] = {"at JIT code whose name and unwind table could not be had from ART",
                    "compile the app with cmd package compile -f -m speed PACKAGE"},
    [CUT_AT_UNREAD_FILE] = {"in a file that is missing or could not be read, and so gave no unwind tables"},
    [CUT_AT_GENERATED] = {"in generated code, which has no unwind tables, where no frame pointer led on"},
    [CUT_IN_JVM] = {"in a JVM's compiled code, where no frame pointer led on",
                    "start the JVM with -XX:" JVM_FLAG},
    [CUT_AT_UNMAPPED] = {"at an address outside all code that the recording knows of"},
    [CUT_AT_NO_FRAME_POINTER] = {"at code that keeps no frame pointer",
                                 "record with --call-graph dwarf, which needs none", true},
    [CUT_IN_GO] = {"in a Go program, at code that none of its tables describes", .names_library = true,
                   .chain_may_help = true},
    [CUT_IN_FILE_WITH_TABLES] =
        {"at or just past code without unwind tables, such as assembly, in a file that "
         "has them for other code",
         .names_library = true},
    [CUT_AT_CHAIN_LIMIT] = {"at the kernel's limit on frames",
                            "the sysctl kernel.perf_event_max_stack raises it"},
    [CUT_AT_NAMELESS_ROOT] =
        {"or may be whole: simpleperf does not say, and their outermost function has no name",
         "give --symbols a folder that has its file", true},
};

struct stack_facts {
    uint32_t root; // the stack of its outermost frame alone
    uint32_t depth;
};

struct library_facts {
    bool is_go;
    bool has_tables; // they took a whole stack through it
};

struct cut_counts {
    const struct profile *profile;
    struct stack_facts *stacks;
    struct library_facts *libraries;
    uint64_t counts[CUT_KIND_COUNT];
    uint64_t shallow[CUT_KIND_COUNT]; // of those, how many the kernel's chain would have room for
    struct map jvms;                  // a set of pids
    struct map by_library;            // the counts, by kind and outermost library
};

const char *ending_name(enum stack_ending ending)
{
    return ending_names[ending];
}

static uint32_t library_of(const struct profile *profile, uint32_t stack)
{
    return profile->functions.items[profile_function_of(profile, stack)].library;
}

static void gather_facts(struct cut_counts *cuts)
{
    const struct profile *profile = cuts->profile;
    cuts->libraries = xcalloc(profile->libraries.count + 1, sizeof *cuts->libraries);
    VEC_EACH (function, &profile->functions)
        cuts->libraries[function->library].is_go |= text_starts_with(function->name, "runtime.");

    cuts->stacks = xcalloc(profile->stacks.count, sizeof *cuts->stacks);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        struct stack_facts caller = cuts->stacks[profile->stacks.items[stack].caller];
        cuts->stacks[stack] = (struct stack_facts){caller.depth ? caller.root : stack, caller.depth + 1};
    }

    // Start-up code has tables however the rest was built, and a stack's first frames are no sign either.
    bool *is_whole = xcalloc(profile->stacks.count, sizeof *is_whole);
    for (size_t i = 0; i < profile->samples.count; i++)
        is_whole[profile->samples.stack[i]] |= profile->samples.ending[i] == ENDING_WHOLE;
    for (uint32_t stack = profile->stacks.count; stack-- > 1;) {
        is_whole[profile->stacks.items[stack].caller] |= is_whole[stack];
        cuts->libraries[library_of(profile, stack)].has_tables |=
            is_whole[stack] && cuts->stacks[stack].depth > 2;
    }
    free(is_whole);
}

// A JVM that has warmed up may have no sample in its own library, and another launcher has another name.
static void find_jvms(struct cut_counts *cuts)
{
    const struct profile *profile = cuts->profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct thread_name *name = &profile->thread_names.items[profile->samples.thread_name[i]];
        uint32_t stack = profile->samples.stack[i];
        if (strcmp(name->process_name, "java") == 0 ||
            (stack && strcmp(profile_library_of(profile, stack)->base_name, "libjvm.so") == 0))
            map_put(&cuts->jvms, profile->timeline.tasks.items[name->thread].pid, true);
    }
}

static size_t kind_without_rule(const struct cut_counts *cuts, uint32_t root)
{
    const struct profile *profile = cuts->profile;
    const struct profile_function *function = &profile->functions.items[profile_function_of(profile, root)];
    const struct profile_library *library = &profile->libraries.items[function->library];
    struct library_facts facts = cuts->libraries[function->library];
    if (library->kind == CODE_UNMAPPED)
        return CUT_AT_UNMAPPED;
    if (library->kind == CODE_GENERATED)
        return !function->named && java_home_of(library) == JAVA_JIT &&
                       profile->origin.stack_bytes != NO_STACK_COPY
                   ? CUT_AT_JIT
                   : CUT_AT_GENERATED;
    if (profile->origin.stack_bytes == NO_STACK_COPY)
        return CUT_AT_NO_FRAME_POINTER;
    return library->kind == CODE_FILE && *library->problem ? CUT_AT_UNREAD_FILE
           : facts.is_go                                   ? CUT_IN_GO
           : facts.has_tables                              ? CUT_IN_FILE_WITH_TABLES
                                                           : ENDING_NO_RULE;
}

static size_t kind_of_cut(const struct cut_counts *cuts, enum stack_ending ending, struct stack_facts stack)
{
    const struct profile *profile = cuts->profile;
    if (ending == ENDING_NO_RULE)
        return kind_without_rule(cuts, stack.root);
    if (ending == ENDING_TOO_DEEP && stack.depth < LONGEST_CHAIN)
        return CUT_AT_CHAIN_LIMIT;
    // perfd's own recording of an app does not keep enough to look again.
    if (ending == ENDING_SIMPLEPERF && !*profile->origin.session &&
        !profile->functions.items[profile_function_of(profile, stack.root)].named &&
        *profile_library_of(profile, stack.root)->problem)
        return CUT_AT_NAMELESS_ROOT;
    return ending;
}

static void count_cuts(struct cut_counts *cuts, uint32_t event)
{
    const struct profile_samples *samples = &cuts->profile->samples;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->event[i] != event || !ending_is_cut(samples->ending[i]))
            continue;
        struct stack_facts stack = cuts->stacks[samples->stack[i]];
        size_t kind = stack.depth ? kind_of_cut(cuts, samples->ending[i], stack) : samples->ending[i];
        if (kind == CUT_AT_GENERATED &&
            map_get(&cuts->jvms, cuts->profile->timeline.tasks.items[samples->thread[i]].pid))
            kind = CUT_IN_JVM;
        cuts->counts[kind]++;
        cuts->shallow[kind] += stack.depth < SHALLOW_STACK;
        if (stack.depth && cut_kinds[kind].names_library) {
            uint64_t key = map_pair(kind, library_of(cuts->profile, stack.root));
            map_put(&cuts->by_library, key, map_get(&cuts->by_library, key) + 1);
        }
    }
}

static void put_library(const struct cut_counts *cuts, size_t kind, char **text)
{
    uint64_t most = 0;
    const char *name = NULL;
    for (uint32_t library = 0; library < cuts->profile->libraries.count; library++) {
        uint64_t count = map_get(&cuts->by_library, map_pair(kind, library));
        name = count > most ? cuts->profile->libraries.items[library].base_name : name;
        most = MAX(most, count);
    }
    if (name)
        text_append(text, " (%sin %.*s)", most < cuts->counts[kind] ? "most often " : "", NAME_BYTES_SHOWN,
                    name);
}

static char *describe_cut(const struct cut_counts *cuts, size_t kind)
{
    const struct profile_origin *origin = &cuts->profile->origin;
    char *text = xstrdup(cut_kinds[kind].cause);
    put_library(cuts, kind, &text);
    if (cut_kinds[kind].remedy)
        text_append(&text, "; %s", cut_kinds[kind].remedy);
    else if (kind == ENDING_COPY_TOO_SMALL && origin->stack_bytes < LARGEST_COPY)
        text_append(&text,
                    *origin->session ? "; raise --stack-size (%d at most)"
                                     : "; record with --call-graph dwarf,%d",
                    LARGEST_COPY);
    else if (cut_kinds[kind].chain_may_help && cuts->shallow[kind] * 2 > cuts->counts[kind])
        text_append(&text, "; if the program keeps frame pointers, record with --call-graph fp");
    return text_repair_utf8(text);
}

cause_list endings_of_cut_stacks(const struct profile *profile, const struct tally *tally)
{
    cause_list causes = {0};
    if (!tally->truncated)
        return causes;
    struct cut_counts cuts = {.profile = profile};
    gather_facts(&cuts);
    if (!strstr(profile->origin.target, JVM_FLAG))
        find_jvms(&cuts);
    count_cuts(&cuts, tally->event);
    for (size_t kind = ENDING_COPY_TOO_SMALL; kind < CUT_KIND_COUNT; kind++)
        if (cuts.counts[kind])
            VEC_PUSH(&causes, ((struct counted_cause){cuts.counts[kind], describe_cut(&cuts, kind)}));
    free(cuts.stacks);
    free(cuts.libraries);
    map_free(&cuts.jvms);
    map_free(&cuts.by_library);
    return causes;
}

const char *ending_doubt(const struct profile *profile, uint32_t event, enum stack_ending ending)
{
    const char *texts[ENDING_COUNT] = {
        [ENDING_INFERRED] =
            profile->origin.stack_bytes == NO_STACK_COPY
                ? "are inferred from frame pointers, which can skip a caller unseen; --call-graph "
                  "dwarf follows unwind tables instead"
                : "are inferred from frame pointers where no unwind table leads on, which can skip "
                  "a caller unseen",
        [ENDING_JOINED] =
            ("went on past the kernel's copy; their outer frames are inferred from the thread's "
             "memory just afterwards"),
        [ENDING_BORROWED] =
            ("are inferred: each is that of another short wait of its thread, of like length, "
             "since the thread switched more than 8,000 times a second"),
        // A wait that began before the recording, or with its thread, has no stack to record.
        [ENDING_NOT_RECORDED] =
            profile->events.items[event].off_cpu
                ? NULL
                : "were recorded without callers, so total time is only self time; record with "
                  "--call-graph dwarf",
    };
    return texts[ending];
}
