#include "client/analysis/explain/absence.h"

#include "client/analysis/startup_terms.h"
#include "client/model/advice.h"
#include "client/model/lookup.h"
#include "client/text/layout.h"
#include "common/base/text.h"

// For what the recording has, but not on the selected threads in the selected time.
static char *say_elsewhere(const struct profile *profile, size_t count)
{
    return xasprintf(*profile->selection
                         ? "the filter leaves out the %s that it has"
                         : "it has %s in other processes than its target, which -p can choose",
                     format_count(count).text);
}

// The same recording, with every thread and all its time selected. Free its tasks.
static struct profile select_everything(const struct profile *profile)
{
    struct profile whole = *profile;
    struct timeline *timeline = &whole.timeline;
    timeline->selects_all = true;
    timeline->from_ns = 0;
    timeline->to_ns = UINT64_MAX;
    memset(&timeline->tasks, 0, sizeof timeline->tasks);
    VEC_EACH (task, &profile->timeline.tasks) {
        VEC_PUSH(&timeline->tasks, *task);
        timeline->tasks.items[timeline->tasks.count - 1].selected = true;
    }
    return whole;
}

static char *no_frames(const struct profile *profile, const struct frame_set *anywhere)
{
    if (!timeline_has(&profile->timeline, SOURCE_MARKERS) && !anywhere->list.count)
        return advice_remedy(profile, SOURCE_MARKERS);
    size_t undrawn = profile_drawn_frames(profile)->undrawn.count;
    if (undrawn)
        return xasprintf("its %s doFrame slice%s drew nothing, and no buffer swap was recorded there",
                         format_count(undrawn).text, plural(undrawn));
    if (anywhere->list.count)
        return say_elsewhere(profile, anywhere->list.count);
    return xstrdup(
        "no slice is a doFrame or a buffer swap, which Android writes under atrace's categories view "
        "and gfx; --frame-slice names a program's own");
}

static char *no_startup(const struct profile *profile, const struct startup_set *anywhere)
{
    if (anywhere->list.count)
        return say_elsewhere(profile, anywhere->list.count);
    char *others = startup_set_describe_not_counted(anywhere);
    if (others) {
        char *cause = xasprintf("it has only %s", others);
        free(others);
        return cause;
    }
    if (profile->origin.tool == TOOL_PERFD)
        return xstrdup("record one with --app PACKAGE --launch");
    return profile->origin.tool == TOOL_FTRACE || profile->origin.tool == TOOL_PERFETTO
               ? xstrdup("begin the trace before the app starts, with atrace's categories am and view")
               : xasprintf("one cannot be had from %s", advice_kind_of_recording(profile));
}

static char *no_drawing(const struct profile *profile, enum span_kind kind)
{
    struct profile whole = select_everything(profile);
    struct frame_set *frames = frame_set_find(&whole);
    struct startup_set startups = startup_set_find(&whole);
    char *cause = kind == SPAN_FRAME ? no_frames(profile, frames) : no_startup(profile, &startups);
    startup_set_free(&startups);
    frame_set_free(frames);
    VEC_FREE(&whole.timeline.tasks);
    return cause;
}

static char *no_messages(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    bool has_waits = timeline_has(timeline, SOURCE_OFFCPU) && profile->origin.tool == TOOL_SIMPLEPERF;
    if (!timeline_has(timeline, SOURCE_LOOPER) && !has_waits)
        return advice_remedy(profile, SOURCE_LOOPER);
    size_t count = timeline->turns.count + timeline->unfinished_turns.count;
    return count ? say_elsewhere(profile, count)
                 : xstrdup(timeline->render_loops.count ? "its only loop was a render loop"
                                                        : "no thread was seen to return from epoll");
}

static char *no_calls(const struct profile *profile)
{
    if (!timeline_has(&profile->timeline, SOURCE_BINDER))
        return advice_remedy(profile, SOURCE_BINDER);
    size_t count = 0;
    VEC_EACH (call, &profile->timeline.calls)
        count += call->outcome != CALL_ONE_WAY;
    return count ? say_elsewhere(profile, count) : xstrdup("binder was recorded, and none was made");
}

static char *no_slices(const struct profile *profile, const char *name)
{
    const struct timeline *timeline = &profile->timeline;
    if (!timeline_has(timeline, SOURCE_MARKERS))
        return advice_remedy(profile, SOURCE_MARKERS);
    size_t all = 0, named = 0, selected = 0;
    const char *similar = NULL;
    VEC_EACH (task, &timeline->tasks) {
        all += task->slices.count;
        VEC_EACH (slice, &task->slices) {
            bool is_named = marker_is_named(slice->name, name);
            named += is_named;
            selected += is_named && task->selected && timeline_selects(timeline, slice->start_ns);
            if (task->selected && strcasestr(slice->name, name) &&
                (!similar || strlen(slice->name) < strlen(similar)))
                similar = slice->name;
        }
    }
    if (named)
        return selected ? xstrdup("each of that name lacks its end, or took no time")
                        : say_elsewhere(profile, named);
    VEC_EACH (slice, &timeline->async_slices)
        if (marker_is_named(slice->name, name))
            return xstrdup("that is an async slice, which runs on no one thread");
    if (!all)
        return xstrdup("markers were recorded, and no program wrote a slice");
    return similar ? xasprintf("of its %s slices, the nearest is '%.100s'", format_count(all).text, similar)
                   : xasprintf("'report --section markers' lists the names of its %s slice%s",
                               format_count(all).text, plural(all));
}

char *absence_cause(const struct profile *profile, enum span_kind kind, const char *slice)
{
    switch (kind) {
    case SPAN_FRAME:
    case SPAN_STARTUP:
        return no_drawing(profile, kind);
    case SPAN_MESSAGE:
        return no_messages(profile);
    case SPAN_CALL:
        return no_calls(profile);
    case SPAN_SLICE:
        return text_repair_utf8(no_slices(profile, slice));
    default:
        return xstrdup("choose another range");
    }
}
