// Garbage collection and page faults are the price of earlier allocation, often by other code than that which
// pays it. This names the code that allocated most in the time that led up to a finding.
#include "client/analysis/explain/sentence.h"
#include "client/analysis/explain/steps.h"
#include "client/model/lookup.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LEAD_NS NS_PER_SECOND

enum {
    LEAST_PERCENT = 30, // of a finding's time
    FEWEST_FAULT_SAMPLES = 5,
    FEWEST_PERIODS = 4, // of the heap's sampling; fewer bytes name a function by chance
    // Smaller blocks that are soon freed take pages that the process already has.
    FRESH_BLOCK_BYTES = 64 << 10,
};

enum fault_sign {
    SIGN_FAULT = 1 << 0,
    SIGN_NOT_FRESH = 1 << 1, // the page comes from a file, or from swap
};

struct suspicion {
    uint32_t task; // of the process
    bool is_java, is_for_faults;
    unsigned percent;
};

struct window {
    uint64_t start_ns, end_ns;
};
typedef VEC(struct window) window_list;

struct allocation_sums {
    uint64_t *by_function, all, ns;
    uint32_t most; // a function, or NOBODY
};

// ---- What the time was ----

static void add_collections(const struct split *split, uint32_t first, uint64_t *ns,
                            const struct part **largest)
{
    SPLIT_EACH (part, split, first) {
        if (part->cause.activity != ACTIVITY_GARBAGE_COLLECTION || part->cause.task == NOBODY ||
            part->cause.kind == PART_BEHIND) {
            add_collections(split, part->first_child, ns, largest);
            continue;
        }
        *ns += part->ns;
        *largest = !*largest || part->ns > (*largest)->ns ? part : *largest;
    }
}

static bool suspect_collection(const struct finding *finding, struct suspicion *suspicion)
{
    uint64_t ns = 0;
    const struct part *largest = NULL;
    add_collections(&finding->split, finding->split.first, &ns, &largest);
    if (!largest || percent(ns, finding->ns) < LEAST_PERCENT)
        return false;
    // ART also collects when the native heap has grown.
    *suspicion = (struct suspicion){largest->cause.task,
                                    .is_java = !text_starts_with(largest->cause.slice, "NativeAlloc")};
    return true;
}

static unsigned fault_signs(const struct profile *profile, uint32_t stack)
{
    static text_patterns faults = {"handle_mm_fault",
                                   "asm_exc_page_fault",
                                   "exc_page_fault",
                                   "do_user_addr_fault",
                                   "do_page_fault",
                                   "do_mem_abort",
                                   NULL};
    static text_patterns not_fresh = {
        "do_fault*", "__do_fault*", "do_read_fault*", "filemap_*", "do_swap_page*", "shmem_fault*", NULL};
    unsigned signs = 0;
    for (; stack != EMPTY_STACK && profile_library_of(profile, stack)->kind == CODE_KERNEL;
         stack = profile->stacks.items[stack].caller) {
        const char *name = profile->functions.items[profile_function_of(profile, stack)].name;
        signs |= (text_matches_any(faults, name) ? SIGN_FAULT : 0) |
                 (text_matches_any(not_fresh, name) ? SIGN_NOT_FRESH : 0);
    }
    return signs;
}

// A sample in the fault's entry or exit does not show its kind, so those go with the majority.
static bool suspect_faults(const struct explanation *explanation, const struct finding *finding,
                           struct suspicion *suspicion)
{
    const struct cause *cause = &finding_largest_part(finding)->cause;
    if (cause->kind != PART_RUNNING || cause->task == NOBODY)
        return false;
    stack_list stacks = common_caller_stacks(explanation, finding, cause->task);
    size_t fresh = 0, not_fresh = 0, all = stacks.count;
    VEC_EACH (sample, &stacks) {
        unsigned signs = fault_signs(explanation->profile, sample->stack);
        fresh += signs == SIGN_FAULT;
        not_fresh += (signs & SIGN_NOT_FRESH) != 0;
    }
    VEC_FREE(&stacks);
    if (fresh < FEWEST_FAULT_SAMPLES || not_fresh * 4 > fresh)
        return false;
    *suspicion = (struct suspicion){cause->task, .is_for_faults = true, .percent = percent(fresh, all)};
    return suspicion->percent >= LEAST_PERCENT;
}

// ---- Who allocated ----

// In order, and apart. A sum of small costs is spread over all the selected time.
static window_list find_windows(const struct explanation *explanation, const struct finding *finding,
                                uint64_t first_ns, uint64_t lead_ns)
{
    const struct profile *profile = explanation->profile;
    window_list all = {0}, merged = {0};
    if (finding->type != FINDING_SLOW_SPANS)
        VEC_PUSH(&all, (struct window){profile->timeline.from_ns, profile->timeline.to_ns});
    VEC_EACH (share, &finding->shares) {
        const struct slow_span *span = &explanation->spans.items[share->span];
        VEC_PUSH(&all, (struct window){span->start_ns - MIN(span->start_ns, lead_ns), span->end_ns});
    }
    VEC_SORT(&all, compare_times);
    VEC_EACH (window, &all) {
        struct window cut = {MAX(window->start_ns, first_ns), MIN(window->end_ns, profile->end_ns)};
        struct window *last = merged.count ? &merged.items[merged.count - 1] : NULL;
        if (last && cut.start_ns <= last->end_ns)
            last->end_ns = MAX(last->end_ns, cut.end_ns);
        else if (cut.start_ns < cut.end_ns)
            VEC_PUSH(&merged, cut);
    }
    VEC_FREE(&all);
    return merged;
}

// The last window that has some of this time, or NULL.
static const struct window *window_in(const window_list *windows, uint64_t after_ns, uint64_t until_ns)
{
    size_t next = FIRST_FROM(windows, until_ns + 1);
    return windows->count && next && windows->items[next - 1].end_ns > after_ns ? &windows->items[next - 1]
                                                                                : NULL;
}

static bool is_suspect(const struct profile *profile, const struct heap_block *block,
                       const struct suspicion *suspicion)
{
    return block->pid == profile->timeline.tasks.items[suspicion->task].pid &&
           block->is_java == suspicion->is_java;
}

static bool has_blocks(const struct profile *profile, const struct suspicion *suspicion)
{
    VEC_EACH (block, &profile->heap.blocks)
        if (is_suspect(profile, block, suspicion))
            return true;
    return false;
}

// A dump has all that was allocated since the one before, so it counts whole, and so does its time.
static struct allocation_sums sum_allocations(const struct explanation *explanation,
                                              const struct finding *finding,
                                              const struct stack_meaning *stacks,
                                              const struct suspicion *suspicion, uint64_t lead_ns)
{
    const struct profile *profile = explanation->profile;
    const struct task *task = &profile->timeline.tasks.items[suspicion->task];
    uint64_t dump_ns = MAX(profile->start_ns, task_is_main(task) ? task->born_ns : 0), dumps_ns = 0;
    window_list windows = find_windows(explanation, finding, dump_ns, lead_ns);
    struct allocation_sums sums = {xcalloc(profile->functions.count + 1, sizeof(uint64_t)), .most = NOBODY};
    const struct window *window = NULL;
    VEC_EACH (block, &profile->heap.blocks) {
        if (!is_suspect(profile, block, suspicion))
            continue;
        if (block->size) {
            window = window_in(&windows, block->allocated_ns, block->allocated_ns);
        } else if (block->allocated_ns > dump_ns) {
            window = window_in(&windows, dump_ns, block->allocated_ns - 1);
            dumps_ns += window ? block->allocated_ns - dump_ns : 0;
            dump_ns = block->allocated_ns;
        }
        if (!window || (suspicion->is_for_faults && block->size && block->size < FRESH_BLOCK_BYTES &&
                        block->freed_ns < MIN(window->end_ns, block->allocated_ns + LEAD_NS / 100)))
            continue;
        sums.all += block->weight;
        uint32_t function = stacks[block->stack].function;
        if (function == NOBODY)
            continue;
        sums.by_function[function] += block->weight;
        if (sums.most == NOBODY || sums.by_function[function] > sums.by_function[sums.most])
            sums.most = function;
    }
    VEC_EACH (each, &windows)
        sums.ns += each->end_ns - each->start_ns;
    sums.ns = dumps_ns ? dumps_ns : sums.ns;
    VEC_FREE(&windows);
    return sums;
}

static bool name_allocator(const struct explanation *explanation, struct finding *finding,
                           const struct stack_meaning *stacks, const struct suspicion *suspicion,
                           uint64_t lead_ns)
{
    const struct profile *profile = explanation->profile;
    struct allocation_sums sums = sum_allocations(explanation, finding, stacks, suspicion, lead_ns);
    uint64_t bytes = sums.most == NOBODY ? 0 : sums.by_function[sums.most];
    free(sums.by_function);
    if (!sums.ns || bytes <= FEWEST_PERIODS * profile->heap.period)
        return false;
    finding->allocator = profile->functions.items[sums.most].name;
    finding->allocator_bytes_per_second =
        (uint64_t)MIN((double)bytes * NS_PER_SECOND / (double)sums.ns, 0x1p62);
    text_append(&finding->allocation,
                "%s allocated the most %s in the %s %s: about %s a second, %u%% of all [inferred]",
                finding->allocator,
                suspicion->is_java         ? "on the Java heap"
                : suspicion->is_for_faults ? "new memory"
                                           : "on the native heap",
                format_duration(sums.ns).text,
                finding->type == FINDING_SLOW_SPANS ? "around this" : "that this is spread over",
                format_size(finding->allocator_bytes_per_second).text, percent(bytes, sums.all));
    return true;
}

static const char *what_would_tell(const struct profile *profile, const struct suspicion *suspicion)
{
    if (profile->origin.tool == TOOL_PERFETTO)
        return suspicion->is_java ? "the data source android.heapprofd, with the heap com.android.art,"
                                  : "the data source android.heapprofd";
    return suspicion->is_java ? "'perfctl record --sources all,java-heap'"
                              : "'perfctl record --sources all,heap'";
}

static void explain_allocation(const struct explanation *explanation, struct finding *finding,
                               struct suspicion suspicion)
{
    const struct profile *profile = explanation->profile;
    if (suspicion.is_for_faults) {
        text_append(&finding->allocation, "%u%% of its samples are page faults on new memory. ",
                    suspicion.percent);
        finding->advice =
            "allocate less, or keep the memory and use it again, since each new page costs a fault.";
        // The Java heap has new pages too.
        struct suspicion java = {suspicion.task, .is_java = true};
        suspicion.is_java = !has_blocks(profile, &suspicion) && has_blocks(profile, &java);
    }
    if (!has_blocks(profile, &suspicion)) {
        if (timeline_has(&profile->timeline, suspicion.is_java ? SOURCE_JAVA_HEAP : SOURCE_HEAP))
            text_append(&finding->allocation, "No allocation of that process was sampled");
        else
            text_append(&finding->allocation, "Who allocated was not recorded; %s would tell",
                        what_would_tell(profile, &suspicion));
        return;
    }
    // A page faults when it is first written, which is usually at once.
    struct stack_meaning *stacks = code_read_stacks(profile);
    if (!(suspicion.is_for_faults && name_allocator(explanation, finding, stacks, &suspicion, 0)) &&
        !name_allocator(explanation, finding, stacks, &suspicion, LEAD_NS))
        text_append(&finding->allocation,
                    "Too little allocation was sampled just before to say who caused it");
    free(stacks);
}

void allocators_find(struct explanation *explanation)
{
    for (size_t i = 0; i < MIN(explanation->findings.count, ALWAYS_EXPLAINED); i++) {
        struct finding *finding = &explanation->findings.items[i];
        struct suspicion suspicion;
        if (finding->type <= FINDING_REPEATED && finding_largest_part(finding) &&
            (suspect_collection(finding, &suspicion) || suspect_faults(explanation, finding, &suspicion)))
            explain_allocation(explanation, finding, suspicion);
    }
}
