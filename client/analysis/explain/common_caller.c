// A program's slow work is often many small functions under one large one, which is the one to name.
#include "client/analysis/explain/steps.h"
#include "client/model/lookup.h"

enum {
    FEWEST_SAMPLES = 10,
    MOST_SAMPLES = 1000, // evenly picked
    COVERED_PERCENT = 60,
    STACKS_COMPARED = 50, // evenly picked
};

struct candidate {
    uint32_t function, layer;
    bool is_own;
    uint32_t samples, last_sample;
    uint64_t distance; // from the leaves, summed
};

struct candidates {
    VEC(struct candidate) list;
    struct id_table places;
};

stack_list common_caller_stacks(const struct explanation *explanation, const struct finding *finding,
                                uint32_t task)
{
    struct sampled *sampled = &explanation->splitter->sampled;
    struct map functions = {0};
    SPLIT_EACH (part, &finding->split, finding->split.first)
        map_put(&functions, (uintptr_t)part->cause.function, 1);
    const moment_list *running = &sampled_task(sampled, task)->running;
    stack_list stacks = {0};
    uint64_t weight = 0;
    VEC_EACH (share, &finding->shares) {
        VEC_EACH (interval, &explanation->spans.items[share->span].intervals) {
            size_t end = interval->task == task ? FIRST_FROM(running, interval->end_ns) : 0;
            for (size_t i = FIRST_FROM(running, interval->start_ns); i < end; i++) {
                const struct stack_meaning *stack = running->items[i].stack;
                if (stack->function != NOBODY &&
                    map_get(&functions,
                            (uintptr_t)explanation->profile->functions.items[stack->function].name))
                    VEC_PUSH(&stacks, (struct weighted_stack){stack - sampled->stacks,
                                                              weight += MAX(running->items[i].ran_ns, 1)});
            }
        }
    }
    map_free(&functions);
    return stacks;
}

// `number` counts samples from 1.
static void count_stack(struct candidates *candidates, const struct sampled *sampled, uint32_t stack,
                        uint32_t number)
{
    const struct profile *profile = sampled->profile;
    for (uint32_t distance = 0; stack != EMPTY_STACK;
         stack = profile->stacks.items[stack].caller, distance++) {
        const struct stack_meaning *meaning = &sampled->stacks[stack];
        if (meaning->function != profile_function_of(profile, stack))
            continue;
        uint32_t place = id_table_intern(&candidates->places, meaning->function, candidates->list.count);
        if (place >= candidates->list.count)
            VEC_PUSH(&candidates->list,
                     ((struct candidate){meaning->function, meaning->layer, .is_own = meaning->is_own}));
        struct candidate *candidate = &candidates->list.items[place];
        if (candidate->last_sample != number) {
            candidate->last_sample = number;
            candidate->samples++;
            candidate->distance += distance;
        }
    }
}

static bool is_better(const struct candidate *candidate, const struct candidate *best)
{
    if (candidate->layer != best->layer)
        return candidate->layer > best->layer;
    return candidate->distance * best->samples < best->distance * candidate->samples;
}

void common_caller_find(const struct explanation *explanation, struct finding *finding)
{
    const struct part *largest = finding_largest_part(finding);
    if (finding->type != FINDING_SLOW_SPANS || largest->cause.kind != PART_RUNNING ||
        largest->ns >= finding->ns / 2)
        return;
    stack_list stacks = common_caller_stacks(explanation, finding, largest->cause.task);
    struct candidates candidates = {0};
    uint64_t weight = stacks.count < FEWEST_SAMPLES ? 0 : stacks.items[stacks.count - 1].weight_so_far;
    uint32_t count = MIN(weight, MOST_SAMPLES);
    for (uint32_t i = 0, place = 0; i < count; i++) {
        while (stacks.items[place].weight_so_far <= i * weight / count)
            place++;
        count_stack(&candidates, &explanation->splitter->sampled, stacks.items[place].stack, i + 1);
    }

    const struct candidate *best = NULL;
    VEC_EACH (candidate, &candidates.list)
        if (candidate->samples * 100 >= count * COVERED_PERCENT && (!best || is_better(candidate, best)))
            best = candidate;
    if (best && count) {
        finding->common_caller = explanation->profile->functions.items[best->function].name;
        finding->common_caller_percent = best->samples * 100 / count;
    }
    VEC_FREE(&candidates.list);
    id_table_free(&candidates.places);
    VEC_FREE(&stacks);
}

struct map common_caller_loops(const struct explanation *explanation, uint32_t task, unsigned clues)
{
    struct sampled *sampled = &explanation->splitter->sampled;
    struct map loops = {0}, seen = {0};
    VEC_EACH (wait, &sampled_task(sampled, task)->waiting) {
        uint32_t stack = wait->stack->clues & clues ? (uint32_t)(wait->stack - sampled->stacks) : EMPTY_STACK;
        for (; stack != EMPTY_STACK && !map_get(&seen, stack);
             stack = sampled->profile->stacks.items[stack].caller) {
            map_put(&seen, stack, true);
            map_put(&loops, profile_function_of(sampled->profile, stack), true);
        }
    }
    map_free(&seen);
    return loops;
}

static int compare_innermost(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return is_better(a, b) ? -1 : is_better(b, a) ? 1 : COMPARE(a->function, b->function);
}

id_list common_callers_of(const struct explanation *explanation, const id_list *stacks,
                          const struct map *loops, unsigned share)
{
    struct candidates candidates = {0};
    uint32_t count = MIN(stacks->count, STACKS_COMPARED);
    for (uint32_t i = 0; i < count; i++)
        count_stack(&candidates, &explanation->splitter->sampled,
                    stacks->items[(uint64_t)i * stacks->count / count], i + 1);
    VEC_SORT(&candidates.list, compare_innermost);
    id_list callers = {0};
    VEC_EACH (candidate, &candidates.list)
        if (candidate->is_own && candidate->samples * 100 >= count * share &&
            !map_get(loops, candidate->function) &&
            strcmp(explanation->profile->functions.items[candidate->function].name, "main") != 0)
            VEC_PUSH(&callers, candidate->function);
    VEC_FREE(&candidates.list);
    id_table_free(&candidates.places);
    return callers;
}

const char *common_caller_usual(const struct explanation *explanation, const struct cause *cause,
                                const id_list *stacks)
{
    struct map loops = common_caller_loops(explanation, cause->task, CLUE_POLL);
    id_list callers = common_callers_of(explanation, stacks, &loops, COVERED_PERCENT);
    const char *found = NULL;
    VEC_EACH (caller, &callers) {
        const char *name = explanation->profile->functions.items[*caller].name;
        found = found || strcmp(name, cause->function) == 0 ? found : name;
    }
    VEC_FREE(&callers);
    map_free(&loops);
    return found;
}

const char *common_caller_at_worst(const struct explanation *explanation, const struct finding *finding)
{
    const struct part *largest = finding_largest_part(finding);
    if (finding->type != FINDING_SLOW_SPANS || !largest->cause.function_is_own ||
        largest->cause.kind == PART_RUNNABLE || largest->ns < finding->ns / 2)
        return NULL;
    struct sampled *sampled = &explanation->splitter->sampled;
    id_list stacks = {0};
    VEC_EACH (interval, &explanation->spans.items[finding->shares.items->span].intervals) {
        const struct task_samples *samples = sampled_task(sampled, interval->task);
        const moment_list *moments =
            largest->cause.kind == PART_RUNNING ? &samples->running : &samples->waiting;
        for (size_t i = FIRST_FROM(moments, interval->start_ns), end = FIRST_FROM(moments, interval->end_ns);
             i < end; i++) {
            const struct stack_meaning *stack = moments->items[i].stack;
            if (stack->is_own &&
                explanation->profile->functions.items[stack->function].name == largest->cause.function)
                VEC_PUSH(&stacks, stack - sampled->stacks);
        }
    }
    const char *caller = stacks.count ? common_caller_usual(explanation, &largest->cause, &stacks) : NULL;
    VEC_FREE(&stacks);
    return caller;
}
