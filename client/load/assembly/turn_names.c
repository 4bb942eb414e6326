// What each looper turn was. A slice inside a turn names it, and several split it into messages. Failing
// that, it is named after the function that the loop called in most of its samples.
#include "client/load/assembly/assemble.h"

#include <string.h>

#include "client/model/lookup.h"
#include "client/model/sample_index.h"
#include "client/model/time_view.h"
#include "client/text/names.h"
#include "client/text/units.h"
#include "common/base/clock.h"

#define NO_FUNCTION UINT32_MAX
// Time between a turn's slices is a message of its own if it is this long, and longer than they are together.
#define LEAST_UNSLICED_NS NS_PER_MS

// What the platform writes in the middle of any message.
static const char *const incidental_slices[] = {
    "AIDL::", "HIDL::", "binder transaction", "Lock contention", "monitor contention", "GC: Wait For", NULL,
};

// What calls a message's own code. In a Java thread, the last is the caller of native callbacks.
static const char *const dispatchers[] = {
    "android.os.Handler.dispatchMessage",
    "android.os.Handler.handleCallback",
    "android::Looper::pollInner",
    NULL,
};

// The outermost slices that begin in the turn. Returns their total time.
static uint64_t find_slices(const struct task *task, const struct turn *turn, id_list *found)
{
    uint64_t total_ns = 0;
    found->count = 0;
    for (size_t i = FIRST_FROM(&task->slices, turn->start_ns);
         i < task->slices.count && task->slices.items[i].start_ns < turn->end_ns; i++) {
        const struct slice *slice = &task->slices.items[i];
        bool outermost =
            slice->parent == NOBODY || task->slices.items[slice->parent].start_ns < turn->start_ns;
        // One that goes on through the next poll is about the loop, and not about a message.
        if (outermost && !name_starts_with_any(slice->name, incidental_slices) &&
            (slice->end_ns <= turn->end_ns || !slice->whole)) {
            VEC_PUSH(found, i);
            total_ns += MIN(slice->end_ns, turn->end_ns) - slice->start_ns;
        }
    }
    return total_ns;
}

static void add_part(turn_list *messages, struct turn *rest, uint64_t end_ns, const char *name)
{
    VEC_PUSH(messages, (struct turn){rest->start_ns, end_ns, rest->task, name, false, rest->may_be_merged});
    rest->start_ns = end_ns;
}

// The parts cover the whole turn.
static void split_turn(const struct task *task, struct turn turn, id_list *slices, turn_list *messages)
{
    uint64_t sliced_ns = find_slices(task, &turn, slices);
    uint64_t own_message_ns = slices->count > 1 ? MAX(sliced_ns, LEAST_UNSLICED_NS) : UINT64_MAX;
    for (size_t i = 0; i < slices->count; i++) {
        const struct slice *slice = &task->slices.items[slices->items[i]];
        if (slice->start_ns - turn.start_ns > own_message_ns)
            add_part(messages, &turn, slice->start_ns, "");
        uint64_t next_ns =
            i + 1 < slices->count ? task->slices.items[slices->items[i + 1]].start_ns : turn.end_ns;
        uint64_t end_ns = MIN(slice->end_ns, next_ns);
        add_part(messages, &turn, next_ns - end_ns > own_message_ns ? end_ns : next_ns, slice->name);
    }
    if (!slices->count || turn.start_ns < turn.end_ns)
        add_part(messages, &turn, turn.end_ns, "");
}

static int compare_turns(const void *left, const void *right)
{
    const struct turn *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->task, b->task);
}

// The functions that some stacks all begin with.
struct prefix {
    id_list functions;
    bool found;
};

struct prefixes {
    struct prefix loop, handler; // of all a task's stacks; of those in a native handler
};

struct namer {
    const struct profile *profile;
    struct sample_index index;
    id_list path;              // the functions of the stack in hand, outermost first
    struct prefixes *prefixes; // by task
    uint64_t *votes;           // by function
    id_list candidates;        // the functions that have votes
    // Most samples repeat a stack, and reading one is the cost.
    struct stack_memo {
        uint32_t narrowed_task, named_key, function;
        bool in_epoll;
    } * memos; // by stack; the first two are 0 at first
};

static const struct profile_function *function_at(const struct namer *namer, size_t depth)
{
    return &namer->profile->functions.items[namer->path.items[depth]];
}

static const struct profile_library *library_at(const struct namer *namer, size_t depth)
{
    return &namer->profile->libraries.items[function_at(namer, depth)->library];
}

// Leaves out the kernel, and the frames that ART puts between two Java methods.
static void read_path(struct namer *namer, size_t row)
{
    const struct profile *profile = namer->profile;
    id_list *path = &namer->path;
    path->count = 0;
    for (uint32_t stack = profile->samples.stack[row]; stack != EMPTY_STACK;
         stack = profile->stacks.items[stack].caller) {
        VEC_PUSH(path, profile_function_of(profile, stack));
        const struct profile_library *library = library_at(namer, path->count - 1);
        path->count -= library->kind == CODE_KERNEL || strcmp(library->base_name, "libart.so") == 0 ||
                       strcmp(function_at(namer, path->count - 1)->name, "art_jni_trampoline") == 0;
    }
    for (size_t i = 0; i < path->count / 2; i++) {
        uint32_t outer = path->items[path->count - 1 - i];
        path->items[path->count - 1 - i] = path->items[i];
        path->items[i] = outer;
    }
}

static bool has_callers(const struct profile *profile, size_t row)
{
    return profile->samples.ending[row] <= ENDING_JOINED;
}

static size_t shared_depth(const struct prefix *prefix, const id_list *path)
{
    size_t shared = 0;
    while (shared < MIN(prefix->functions.count, path->count) &&
           prefix->functions.items[shared] == path->items[shared])
        shared++;
    return shared;
}

static void narrow(struct prefix *prefix, const id_list *path)
{
    if (!prefix->found)
        VEC_EACH (function, path)
            VEC_PUSH(&prefix->functions, *function);
    prefix->found = true;
    prefix->functions.count = shared_depth(prefix, path);
}

static bool is_native_handler(const struct namer *namer, size_t depth)
{
    return strstr(function_at(namer, depth)->name, "::handleMessage(");
}

static void narrow_loop(struct namer *namer, uint32_t task, uint64_t from_ns, uint64_t to_ns)
{
    struct sample_range samples = sample_index_range(&namer->index, task, from_ns, to_ns);
    for (size_t i = 0; i < samples.count; i++) {
        struct stack_memo *memo = &namer->memos[namer->profile->samples.stack[samples.items[i].row]];
        if (memo->narrowed_task == task + 1 || !has_callers(namer->profile, samples.items[i].row))
            continue;
        memo->narrowed_task = task + 1;
        read_path(namer, samples.items[i].row);
        narrow(&namer->prefixes[task].loop, &namer->path);
        for (size_t depth = 0; depth + 1 < namer->path.count; depth++)
            if (is_native_handler(namer, depth))
                narrow(&namer->prefixes[task].handler, &namer->path);
    }
}

// A native handler's one method serves all its messages, so the name is where they part, in its own library.
static uint32_t called_by(const struct namer *namer, uint32_t task, size_t dispatcher, size_t count)
{
    size_t depth = dispatcher + 1;
    if (depth >= count)
        return NO_FUNCTION;
    size_t shared = is_native_handler(namer, depth) ? namer->prefixes[task].handler.functions.count : 0;
    while (depth < shared && depth + 1 < count && library_at(namer, depth + 1) == library_at(namer, depth))
        depth++;
    return namer->path.items[depth];
}

// The function that the sample would name its turn after.
static uint32_t message_of(struct namer *namer, uint32_t task, size_t row, bool *in_epoll)
{
    read_path(namer, row);
    size_t count = namer->path.count;
    // Such as "[preempted]", which is no code.
    while (count && function_at(namer, count - 1)->name[0] == '[')
        count--;
    *in_epoll = count && strstr(function_at(namer, count - 1)->name, "epoll_");
    if (!count)
        return NO_FUNCTION;
    for (size_t depth = count; depth-- > 0;)
        if (name_starts_with_any(function_at(namer, depth)->name, dispatchers))
            return called_by(namer, task, depth, count);
    size_t depth =
        has_callers(namer->profile, row) ? shared_depth(&namer->prefixes[task].loop, &namer->path) : count;
    return namer->path.items[MIN(depth, count - 1)];
}

static const struct stack_memo *remembered_message_of(struct namer *namer, uint32_t task, size_t row)
{
    struct stack_memo *memo = &namer->memos[namer->profile->samples.stack[row]];
    uint32_t key = 2 * (task + 1) + has_callers(namer->profile, row);
    if (memo->named_key != key)
        memo->function = message_of(namer, task, row, &memo->in_epoll);
    memo->named_key = key;
    return memo;
}

// An event that neither counts time nor has a frequency is taken to be sampled once a millisecond.
static uint64_t time_in_turn(const struct profile *profile, size_t row, const struct turn *turn)
{
    const struct profile_event *event = &profile->events.items[profile->samples.event[row]];
    uint64_t ns =
        event_counts_time(event) || event->frequency ? time_view_sample_ns(profile, row) : NS_PER_MS;
    return 1 + (event->off_cpu ? MIN(ns, turn->end_ns - profile->samples.time_ns[row]) : ns);
}

static void name_from_stacks(struct namer *namer, struct turn *turn)
{
    struct sample_range samples = sample_index_range(&namer->index, turn->task, turn->start_ns, turn->end_ns);
    for (size_t i = 0; i < samples.count; i++) {
        size_t row = samples.items[i].row;
        const struct stack_memo *memo = remembered_message_of(namer, turn->task, row);
        uint32_t function = memo->function;
        uint64_t ns = time_in_turn(namer->profile, row, turn);
        // The loop's own poll is no part of a message, unlike a wait in another.
        bool waits =
            namer->profile->events.items[namer->profile->samples.event[row]].off_cpu && ns > NS_PER_MS;
        if (function == NO_FUNCTION || (memo->in_epoll && !waits))
            continue;
        if (!namer->votes[function])
            VEC_PUSH(&namer->candidates, function);
        namer->votes[function] += ns;
    }
    uint64_t most = 0;
    VEC_EACH (function, &namer->candidates) {
        if (namer->votes[*function] > most) {
            most = namer->votes[*function];
            turn->name = namer->profile->functions.items[*function].name;
            turn->name_inferred = true;
        }
        namer->votes[*function] = 0;
    }
    namer->candidates.count = 0;
}

static void name_all_from_stacks(struct profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    size_t tasks = timeline->tasks.count;
    struct namer namer = {.profile = profile,
                          .index = sample_index_of_time(profile),
                          .prefixes = xcalloc(tasks, sizeof *namer.prefixes),
                          .votes = xcalloc(profile->functions.count, sizeof *namer.votes),
                          .memos = xcalloc(profile->stacks.count, sizeof *namer.memos)};
    uint64_t *reached_ns = xcalloc(tasks, sizeof *reached_ns);
    VEC_EACH (turn, &timeline->turns) {
        uint64_t *from_ns = &reached_ns[turn->task];
        narrow_loop(&namer, turn->task, *from_ns ? *from_ns : turn->start_ns, turn->end_ns);
        *from_ns = turn->end_ns;
    }
    turn_list *lists[] = {&timeline->turns, &timeline->unfinished_turns};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        VEC_EACH (turn, lists[i])
            if (!*turn->name)
                name_from_stacks(&namer, turn);

    for (size_t task = 0; task < tasks; task++) {
        VEC_FREE(&namer.prefixes[task].loop.functions);
        VEC_FREE(&namer.prefixes[task].handler.functions);
    }
    free(reached_ns);
    free(namer.prefixes);
    free(namer.votes);
    free(namer.memos);
    VEC_FREE(&namer.path);
    VEC_FREE(&namer.candidates);
    sample_index_free(&namer.index);
}

void turn_names_assign(struct profile *profile)
{
    struct timeline *timeline = &profile->timeline;
    turn_list messages = {0};
    id_list slices = {0};
    VEC_EACH (turn, &timeline->turns)
        split_turn(&timeline->tasks.items[turn->task], *turn, &slices, &messages);
    // Of an unfinished turn, all but the last message did finish.
    VEC_EACH (turn, &timeline->unfinished_turns) {
        split_turn(&timeline->tasks.items[turn->task], *turn, &slices, &messages);
        *turn = messages.items[--messages.count];
    }
    VEC_FREE(&slices);
    VEC_FREE(&timeline->turns);
    timeline->turns = messages;
    VEC_SORT(&timeline->turns, compare_turns);
    VEC_SORT(&timeline->unfinished_turns, compare_turns);
    if (profile->samples.count && (timeline->turns.count || timeline->unfinished_turns.count))
        name_all_from_stacks(profile);
}
