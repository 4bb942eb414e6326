// What an Android engineer would try first, for each kind of cause.
#include "client/analysis/explain/steps.h"
#include "client/analysis/explain/words.h"
#include "client/model/lookup.h"
#include "common/base/text.h"

enum {
    HELD_PERCENT = 50
};

static const char *const for_activity[] = {
    [ACTIVITY_GARBAGE_COLLECTION] = "allocate less: reuse objects and buffers in code that runs often.",
    [ACTIVITY_CLASS_LOADING] =
        "add a Baseline Profile, so that these classes are loaded and verified in advance.",
    [ACTIVITY_JIT] = "add a Baseline Profile, so that this code is compiled in advance.",
    [ACTIVITY_RECOMPOSITION] =
        ("recompose less: read fast-changing state in a lambda or derivedStateOf, make "
         "parameters stable, and give lazy items keys."),
};

static const char *const for_delay[JANK_CAUSE_COUNT] = {
    [JANK_CAUSE_APP_GPU] =
        "draw fewer pixels: less overdraw, blur, shadow and translucency, and smaller textures.",
    [JANK_CAUSE_SURFACEFLINGER] =
        "nothing in the app; explain --frames --process surfaceflinger says why it was late.",
    [JANK_CAUSE_SURFACEFLINGER_GPU] =
        "show fewer layers at once, so that the display composes them without the GPU.",
    [JANK_CAUSE_DISPLAY] =
        "nothing in the app. It is common on emulators, and when the refresh rate changes.",
    [JANK_CAUSE_BUFFER_STUFFING] = "fix the late frame before them. They add latency, and drop nothing.",
};

// clang-format off
static const struct {
    const char *const *names; // of a slice or a function
    const char *remedy;
} for_place[] = {
    {(text_patterns){"inflate", "RV CreateView", "RV onCreateViewHolder*", "android.view.LayoutInflater.*", NULL},
     "inflate less: flatten the layout, use ViewStub, or inflate ahead on another thread."},
    {(text_patterns){"measure", "layout", "AndroidOwner:measureAndLayout", "AndroidOwner:onMeasure", "RV OnLayout",
                     "RV FullInvalidate", NULL},
     "lay out less: flatten the hierarchy, and update only the items that changed."},
    {(text_patterns){"RV OnBindView", "RV onBindViewHolder*", "obtainView", NULL},
     "bind less: format text and load images before the item is bound."},
    {(text_patterns){"Decoding*", "ImageDecoder*", "decodeBitmap", "android.graphics.BitmapFactory.*", NULL},
     "decode images on another thread, and at the size at which they are shown."},
    {(text_patterns){"shader_compile", "driver_link_program", "driver_compile_shader", "cache_miss", "Creating EGLContext",
                     "GrGLProgramBuilder::*", NULL},
     "measure a second run, since the graphics driver does this once and keeps the result."},
    {(text_patterns){"Upload *", "Texture upload*", "uploadTexture*", NULL},
     "use smaller bitmaps, and call prepareToDraw once each is decoded."},
    {(text_patterns){"Compose:*", NULL}, "compose less at once: make lazy items smaller, and add a Baseline Profile."},
};
// clang-format on

static const char *remedy_for_place(const struct finding *finding, const struct cause *cause)
{
    for (size_t i = 0; !cause->function_is_own && i < COUNT_OF(for_place); i++)
        if (text_matches_any(for_place[i].names, cause->slice) ||
            text_matches_any(for_place[i].names, cause->function) ||
            (finding->common_caller && text_matches_any(for_place[i].names, finding->common_caller)))
            return for_place[i].remedy;
    return NULL;
}

static bool is_render_thread(const struct explanation *explanation, const struct cause *cause)
{
    return cause->task != NOBODY &&
           strcmp(explanation->profile->timeline.tasks.items[cause->task].name, "RenderThread") == 0;
}

static const char *remedy_for_work(const struct explanation *explanation, const struct finding *finding,
                                   const struct part *part)
{
    const struct cause *cause = &part->cause;
    const char *remedy = remedy_for_place(finding, cause);
    if (part->cpu_use.held_ns * 100 > part->ns * HELD_PERCENT)
        return "measure again with the device cool and battery saver off, before changing any code.";
    if (finding->had_less_cpu)
        return "tell the scheduler the deadline with ADPF's PerformanceHintManager, or do less in each "
               "frame.";
    if (remedy)
        return remedy;
    if (is_render_thread(explanation, cause))
        return "draw less: fewer layers, clips and shadows, smaller bitmaps, and invalidate only what "
               "changed.";
    if (finding->kind == SPAN_STARTUP)
        return "put off what the first frame does not need, and add a Baseline Profile.";
    if (!*cause->function)
        return "record stacks too, or trace smaller sections, to see which code takes the time.";
    return explanation->is_waited_for[cause->task]
               ? "do less there, keep its result, or move it to another thread. 'report --callees' splits it."
               : "do less there, or keep its result. 'report --callees' splits it.";
}

static bool had_idle_core(const struct finding *finding, const struct part *runnable)
{
    uint64_t ns = 0;
    SPLIT_EACH (part, &finding->split, runnable->first_child)
        ns += part->cause.kind == PART_CPU_IDLE ? part->ns : 0;
    return ns > runnable->ns / 2;
}

static const char *remedy_for_wait(const struct explanation *explanation, const struct finding *finding,
                                   const struct part *first, const struct part *last)
{
    const struct cause *cause = &first->cause;
    if (cause->kind == PART_NOT_FOLLOWED)
        return "look at fewer of these at a time, with --from, --to or -t.";
    if (cause_is_call(cause) && is_render_thread(explanation, cause))
        return "look for the late frame before this one, since the render thread is waiting for a buffer.";
    if (cause_is_call(cause))
        return finding->type == FINDING_REPEATED
                   ? "ask once and keep the answer, or listen for changes, in place of calling each time."
                   : "make the call on another thread, or before its answer is needed.";
    if (cause->kind == PART_DISK || cause->uninterruptible)
        return "read and write on another thread, and write in batches. StrictMode finds the other places.";
    if (cause->kind == PART_LOCK)
        return last->cause.kind == PART_RUNNABLE
                   ? "raise the holder's priority, since it waited for a CPU with the lock in hand."
                   : "hold the lock for less time: do the slow work outside it, or give each key or thread "
                     "its own.";
    if (cause->kind == PART_RUNNABLE)
        return had_idle_core(finding, first)
                   ? "hand work between threads less often, since each time a core has to wake up."
                   : "lower the priority of the threads that it was behind, or run fewer of them at once.";
    if (cause->peer == NOBODY && is_render_thread(explanation, cause))
        return "draw fewer pixels, since the render thread is likely waiting for the GPU or for a buffer.";
    if (cause->kind == PART_BLOCKED && cause->missing)
        return "record the scheduler too, to see what it waited for.";
    if (cause->peer != NOBODY && !*cause_place(cause) && last->cause.task != NOBODY &&
        !explanation->is_examined[last->cause.task] &&
        explanation->profile->timeline.tasks.items[cause->task].slices.count)
        return "little in the app: it was idle until another process sent it more to do.";
    if (cause->peer == NOBODY)
        return finding->kind == SPAN_STARTUP
                   ? "remove the wait, or do this on another thread after the first frame."
                   : "remove the wait: post the rest with a delay, or do this on another thread.";
    return "do not wait for the other thread: let it post its result back.";
}

const char *remedy_for(const struct explanation *explanation, const struct finding *finding)
{
    if (finding->type == FINDING_DELAYED)
        return for_delay[finding->jank_cause];
    if (finding->type == FINDING_THREAD_CHURN)
        return "give the tasks to a pool of threads: an Executor, or a coroutine dispatcher.";
    if (finding->type == FINDING_TIME)
        return NULL;
    // A repeat is a fault for its wait, even where it also runs.
    const struct part *first = NULL, *last = words_last_link(finding);
    enum part_kind kind = finding_main_kind(finding);
    SPLIT_EACH (part, &finding->split, finding->split.first)
        if (!first && (finding->is_for_waits ? part->cause.kind > PART_RUNNABLE : part->cause.kind == kind))
            first = part;
    first = first ? first : finding_largest_part(finding);
    const struct cause *cause = &first->cause;
    if (cause->activity || last->cause.activity)
        return for_activity[cause->activity ? cause->activity : last->cause.activity];
    if (cause->kind == PART_NOT_STARTED)
        return "nothing in the app: this is the system's time, before the process exists.";
    if (cause->kind == PART_UNKNOWN && !cause->missing)
        return "record again, with larger buffers or for a shorter time.";
    // The wait is then only the way in which frames are made.
    bool is_pipeline = cause->kind == PART_BLOCKED && !cause_is_call(cause) && cause->peer != NOBODY &&
                       (cause->peer_inferred || map_get(&explanation->splitter->producers, cause->task) ||
                        is_render_thread(explanation, cause) ||
                        is_render_thread(explanation, &(struct cause){.task = cause->peer}));
    if (is_pipeline && (last->cause.task == NOBODY || !explanation->is_examined[last->cause.task]))
        return "draw less, since the render thread is waiting for the GPU, its driver or a buffer.";
    if (is_pipeline && !finding->is_in_good_spans && last->parent != NOBODY &&
        is_render_thread(explanation, &last->cause) &&
        is_render_thread(explanation, &finding->split.parts.items[last->parent].cause))
        return "measure a second run: a thread of the graphics driver was at work, as when it compiles "
               "shaders.";
    first = is_pipeline ? last : first;
    return first->cause.kind == PART_RUNNING || first->cause.kind == PART_UNKNOWN
               ? remedy_for_work(explanation, finding, first)
               : remedy_for_wait(explanation, finding, first, last);
}
