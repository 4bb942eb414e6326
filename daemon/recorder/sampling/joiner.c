#include "daemon/recorder/sampling/joiner.h"

#include "common/base/clock.h"
#include "daemon/platform/linux/task_memory.h"
#include "daemon/recorder/sampling/ancestries.h"
#include "daemon/recorder/sampling/frame_list.h"
#include "daemon/recorder/sampling/kept_stack.h"
#include "daemon/recorder/sampling/outliers.h"

// Memory that is read later than this says too little about the sample.
#define MAX_DELAY_NS (4 * NS_PER_MS)
// The buffers are read a random time after the next sample is due, so that no program can keep in step with
// the delay; and at these intervals while none is.
#define MIN_DELAY_NS (40 * NS_PER_US)
#define JITTER_NS (160 * NS_PER_US)
#define IDLE_PAUSE_NS NS_PER_MS
// This long after the last cut stack, they are read only as often as the next one needs.
#define CALM_NS (12 * NS_PER_MS)
#define CALM_PAUSE_NS (3 * NS_PER_MS)
// Each cut stack pays for watching its thread this much longer, up to the limit.
#define WATCH_PER_CUT_NS (200 * NS_PER_MS)
#define MAX_WATCH_NS (2 * NS_PER_SECOND)

enum {
    MAX_HELD_BYTES = 16 << 20,
    // A later cut may come this much further in than any so far.
    CUT_MARGIN = 16 << 10,
};

// A thread that has lately had a cut stack.
struct watch {
    pid_t tid;
    uint64_t until_ns;
    uint64_t looked_ns;  // the last time at which its stack was seen
    uint64_t counted_ns; // the same, of looks at a fresh moment
    uint64_t lowest_cut; // frames further in than any cut need not be learnt
    uint32_t samples;
    uint32_t looks;   // up to CONSTANT_RUN
    bool missed_last; // its last sample was cut, and came too late for a look
};

struct held_sample {
    struct stream_sample sample; // as it was cut; its thread and frames are set when it is passed on
    pid_t tid;
    struct kept_stack stack;
    bool overlap_is_unchanged;
    struct ancestry_claim claims[]; // from the copy's last frame outwards
};

struct joiner {
    struct deep_walker *walker;
    struct tasks *tasks;
    struct stream *stream;
    struct ancestries *ancestries;
    struct map watches; // by tid
    uint64_t watching_until_ns, last_cut_ns;
    uint64_t due_ns; // of the next sample of a watched thread
    unsigned short random[3];
    VEC(struct held_sample *) held;
    size_t held_bytes;
    struct ancestry_claim claims[MAX_FRAMES];
};

struct joiner *joiner_new(const struct loader *loader, struct tasks *tasks, struct stream *stream)
{
    struct joiner *joiner = NEW(struct joiner);
    joiner->walker = deep_walker_new(loader);
    joiner->tasks = tasks;
    joiner->stream = stream;
    joiner->ancestries = ancestries_new();
    return joiner;
}

static void free_held(struct held_sample *held)
{
    kept_stack_free(&held->stack);
    free(held);
}

void joiner_free(struct joiner *joiner)
{
    if (!joiner)
        return;
    VEC_EACH (held, &joiner->held)
        free_held(*held);
    VEC_FREE(&joiner->held);
    map_free_with_values(&joiner->watches);
    ancestries_free(joiner->ancestries);
    deep_walker_free(joiner->walker);
    free(joiner);
}

static struct watch *watch_of(const struct joiner *joiner, pid_t tid)
{
    return (struct watch *)map_get(&joiner->watches, tid);
}

static void pass_on(struct joiner *joiner, struct held_sample *held, bool is_outlier)
{
    struct stream_sample *sample = &held->sample;
    struct frame *frames = held->stack.frames.items;
    size_t copied = sample->frame_count;
    // Until a thread has been seen for a while, it has had no chance to show a second ancestry.
    bool is_corroborated = held->overlap_is_unchanged && watch_of(joiner, held->tid)->looks == CONSTANT_RUN;
    if (!is_outlier && ancestries_confirm_callers(joiner->ancestries, held->claims,
                                                  held->stack.frames.count - copied + 1, is_corroborated)) {
        sample->frame_count = held->stack.frames.count;
        sample->end = PERFD__STACK_END__STACK_END_JOINED;
        for (size_t i = copied; i < sample->frame_count; i++)
            if (!ancestries_confirm_call(joiner->ancestries, held->claims[i - copied]))
                frames[i].address = frame_function_start(frames[i]);
    }
    sample->frames = frames;
    sample->thread = tasks_known_thread(joiner->tasks, held->tid);
    stream_add_sample(joiner->stream, sample);
}

// A hash of the thread, and of the function in user space that it was running.
static uint64_t running_function(const struct held_sample *held)
{
    const struct frame *frame = held->stack.frames.items;
    while (frame->binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL)
        frame++;
    return ((uintptr_t)frame->binary * 31 + held->tid) * 0x9e3779b97f4a7c15U + frame_function_start(*frame);
}

// A caller that came and went between two readings leaves no sign in memory. Where the work is otherwise
// uniform, a sample that ran something else may well be from such a caller.
static void pass_on_all(struct joiner *joiner)
{
    size_t count = joiner->held.count;
    uint64_t *functions = xcalloc(count + 1, sizeof *functions);
    for (size_t i = 0; i < count; i++)
        functions[i] = running_function(joiner->held.items[i]);
    bool *is_outlier = outliers_find(functions, count);
    for (size_t i = 0; i < count; i++) {
        pass_on(joiner, joiner->held.items[i], is_outlier[i]);
        free_held(joiner->held.items[i]);
    }
    free(is_outlier);
    free(functions);
    joiner->held.count = joiner->held_bytes = 0;
    ancestries_trim(joiner->ancestries);
}

void joiner_release(struct joiner *joiner)
{
    pass_on_all(joiner);
    VEC(struct watch *) ended = {0};
    uint64_t now = monotonic_ns();
    MAP_EACH (struct watch, watch, &joiner->watches)
        if (watch->until_ns < now)
            VEC_PUSH(&ended, watch);
    VEC_EACH (watch, &ended) {
        map_remove(&joiner->watches, (*watch)->tid);
        free(*watch);
    }
    VEC_FREE(&ended);
}

void joiner_release_thread(struct joiner *joiner, pid_t tid)
{
    if (watch_of(joiner, tid))
        pass_on_all(joiner);
}

uint64_t joiner_wake_ns(struct joiner *joiner)
{
    uint64_t now = joiner->watches.count ? monotonic_ns() : UINT64_MAX;
    if (now >= joiner->watching_until_ns)
        return UINT64_MAX;
    // A sample is late by as long as its thread was kept from running, often by this one.
    bool is_due = now < joiner->due_ns + JITTER_NS * 2;
    uint64_t from_ns = is_due ? MIN(MAX(joiner->due_ns, now), now + IDLE_PAUSE_NS) : now + IDLE_PAUSE_NS;
    from_ns = now > joiner->last_cut_ns + CALM_NS ? now + CALM_PAUSE_NS : from_ns;
    return from_ns + MIN_DELAY_NS + (uint64_t)nrand48(joiner->random) % JITTER_NS;
}

static void learn(struct joiner *joiner, struct watch *watch, const struct stream_sample *walked,
                  const struct deep_stack *stack, size_t first)
{
    struct moment moment = {watch->samples, stack->copied == stack->count, walked->time > watch->counted_ns};
    ancestries_learn(joiner->ancestries, walked->thread->born_ns ^ (uint64_t)watch->tid << 40, stack, first,
                     moment, joiner->claims);
    watch->looks += moment.is_fresh && watch->looks < CONSTANT_RUN;
    watch->looked_ns = MAX(walked->time, stack->read_ns);
    if (moment.is_fresh)
        watch->counted_ns = watch->looked_ns;
}

static void learn_from_whole(struct joiner *joiner, struct watch *watch, const struct stream_sample *walked)
{
    const struct deep_stack stack = {walked->frames, walked->stack_pointers, walked->frame_count,
                                     .copied = walked->frame_count};
    watch->missed_last = false;
    // Looks must come in the order of their times.
    if (walked->time <= watch->looked_ns || !walked->stack_pointers)
        return;
    size_t first = 0;
    while (first < stack.count && stack.stack_pointers[first] + CUT_MARGIN < watch->lowest_cut)
        first++;
    learn(joiner, watch, walked, &stack, first);
}

static void hold(struct joiner *joiner, const struct stream_sample *walked, const struct deep_stack *stack)
{
    size_t claims_size = (stack->count - stack->copied + 1) * sizeof *joiner->claims;
    struct held_sample *held = xmalloc(sizeof *held + claims_size);
    *held = (struct held_sample){*walked, walked->thread->tid,
                                 .overlap_is_unchanged = stack->overlap_is_unchanged};
    held->sample.frame_count = stack->copied;
    memcpy(held->claims, joiner->claims, claims_size);
    kept_stack_set(&held->stack,
                   &(struct stream_sample){.frames = stack->frames, .frame_count = stack->count});
    VEC_PUSH(&joiner->held, held);
    joiner->held_bytes += sizeof *held + claims_size + stack->count * sizeof *stack->frames;
    if (joiner->held_bytes > MAX_HELD_BYTES)
        pass_on_all(joiner);
}

// Returns NULL where memory cannot be read, since waking more often is of no use there.
static struct watch *notice_cut(struct joiner *joiner, pid_t tid, uint64_t now)
{
    struct watch *watch = watch_of(joiner, tid);
    if (!watch) {
        if (!task_memory_is_readable(tid))
            return NULL;
        watch = NEW(struct watch);
        *watch = (struct watch){.tid = tid, .lowest_cut = UINT64_MAX, .missed_last = true};
        map_put(&joiner->watches, tid, (uintptr_t)watch);
    }
    watch->until_ns = MIN(MAX(watch->until_ns, now) + WATCH_PER_CUT_NS, now + MAX_WATCH_NS);
    joiner->last_cut_ns = now;
    joiner->watching_until_ns = MAX(joiner->watching_until_ns, watch->until_ns);
    return watch;
}

bool joiner_read(struct joiner *joiner, const struct perf_sample *sample, const struct stream_sample *walked,
                 struct deep_stack *stack)
{
    return deep_walk_can_help(sample, walked) && notice_cut(joiner, walked->thread->tid, monotonic_ns()) &&
           deep_walk(joiner->walker, sample, walked, stack);
}

// Returns false if the sample stays cut.
static bool try_to_hold(struct joiner *joiner, const struct perf_sample *sample,
                        const struct stream_sample *walked)
{
    uint64_t now = monotonic_ns();
    struct watch *watch = notice_cut(joiner, walked->thread->tid, now);
    if (!watch)
        return false;
    bool follows_gap = watch->missed_last, is_late = now > walked->time + MAX_DELAY_NS;
    watch->missed_last = is_late;

    struct deep_stack stack;
    if (is_late || !deep_walk(joiner->walker, sample, walked, &stack) || stack.copied == stack.count)
        return false;
    watch->lowest_cut = MIN(watch->lowest_cut, stack.stack_pointers[stack.copied - 1]);
    learn(joiner, watch, walked, &stack, stack.copied - 1);
    // After a gap, the sample may be the last under callers that were never seen.
    if (follows_gap || stack.read_ns > walked->time + MAX_DELAY_NS)
        return false;
    hold(joiner, walked, &stack);
    return true;
}

void joiner_add(struct joiner *joiner, const struct perf_sample *sample, const struct stream_sample *walked,
                uint64_t rate)
{
    struct watch *watch = watch_of(joiner, walked->thread->tid);
    if (watch)
        watch->samples++;
    if (watch && rate && joiner->due_ns < walked->time + JITTER_NS)
        joiner->due_ns = walked->time + MAX(NS_PER_SECOND / rate, JITTER_NS);
    if (deep_walk_can_help(sample, walked) && try_to_hold(joiner, sample, walked))
        return;
    if (watch && walked->end <= PERFD__STACK_END__STACK_END_INFERRED)
        learn_from_whole(joiner, watch, walked);
    stream_add_sample(joiner->stream, walked);
}
