#include "client/model/app_ranks.h"

#include "client/model/frames.h"
#include "client/model/lookup.h"
#include "client/model/platform_slices.h"
#include "common/base/text.h"

enum {
    // A wallpaper can draw more often than the app that is being scrolled over it.
    WEIGHT_OF_TOUCHED_FRAME = 4,
    // The list of the platform's slices is never whole, so a few unknown ones say nothing.
    FEWEST_SECTIONS = 5,
    CUT_NAME_LENGTH = 15,
    SLICES_LOOKED_AT = 1000, // on each thread, evenly picked
};

// clang-format off
static text_patterns system_processes = {
    "system_server", "surfaceflinger", "com.android.systemui*", "ndroid.systemui", "android.hardware.*",
    "android.hidl.*", "android.system.*", "vendor.*", NULL};

// These work in the background on most phones.
static text_patterns preinstalled = {"com.android.*", "com.google.android.*", "com.google.process.*",
                                     "android.process.*", "com.qualcomm.*", "com.samsung.*", NULL};
// clang-format on

struct ranking {
    const struct timeline *timeline;
    app_rank_list ranks;
    struct id_table places; // by pid
};

static struct app_rank *rank_of(struct ranking *ranking, uint32_t task)
{
    const struct task *thread = &ranking->timeline->tasks.items[task];
    uint32_t place = id_table_intern(&ranking->places, thread->pid, ranking->ranks.count);
    if (place == ranking->ranks.count)
        VEC_PUSH(&ranking->ranks, (struct app_rank){thread->pid, .task = task});
    struct app_rank *rank = &ranking->ranks.items[place];
    rank->task = task_is_main(thread) ? task : rank->task;
    return rank;
}

static uint64_t count_sections(const struct timeline *timeline, const struct task *task)
{
    size_t first = FIRST_FROM(&task->slices, timeline->from_ns),
           end = FIRST_FROM(&task->slices, timeline->to_ns);
    size_t stride = (end - first) / SLICES_LOOKED_AT + 1;
    uint64_t count = 0;
    for (size_t i = first; i < end; i += stride)
        count += slice_name_is_platforms(task->slices.items[i].name) ? 0 : stride;
    return count;
}

static bool starts_activity(const struct timeline *timeline, const struct task *task)
{
    VEC_EACH (slice, &task->slices)
        if (slice->name[0] == 'a' && marker_is_named(slice->name, "activityStart") &&
            timeline_selects(timeline, slice->start_ns))
            return true;
    return false;
}

static void take_threads(struct ranking *ranking)
{
    // system_server names the package that it launches, even if the app's own slices were not recorded.
    static const char prefix[] = "launching: ";
    const struct timeline *timeline = ranking->timeline;
    struct key_table packages = {0};
    VEC_EACH (slice, &timeline->async_slices)
        if (text_starts_with(slice->name, prefix) && timeline_selects(timeline, slice->start_ns))
            key_table_intern_text(&packages, slice->name + strlen(prefix));
    size_t launched = packages.keys.count;
    VEC_EACH (task, &timeline->tasks) {
        if (!task->selected || !task->pid)
            continue;
        struct app_rank *rank = rank_of(ranking, task - timeline->tasks.items);
        if (thread_name_is_platforms(task->name))
            rank->has_runtime = true;
        else
            rank->sections += count_sections(timeline, task);
        if (task_is_main(task) &&
            ((*task->process_name && key_table_intern_text(&packages, task->process_name) < launched) ||
             starts_activity(timeline, task)))
            rank->reason = APP_WAS_LAUNCHED;
    }
    key_table_free(&packages);
}

static bool is_home_screen(const char *name)
{
    return text_ends_with(name, "launcher") || text_ends_with(name, ".launcher3") ||
           strcmp(name, "com.miui.home") == 0;
}

static enum app_reason reason_of(const struct profile *profile, const struct app_rank *rank, bool is_android)
{
    const char *name = profile->timeline.tasks.items[rank->task].process_name;
    if (*name && strcmp(name, profile->origin.app) == 0)
        return APP_IS_TARGET;
    if (text_matches_any(system_processes, name) || text_ends_with(name, ".systemui"))
        return APP_IS_SYSTEMS;
    if (is_home_screen(name))
        return rank->took_input ? APP_DREW : rank->frames ? APP_IS_IDLE_HOME : APP_IS_SYSTEMS;
    if (rank->reason == APP_WAS_LAUNCHED)
        return APP_WAS_LAUNCHED;
    bool is_app = !is_android || rank->has_runtime || (strchr(name, '.') && !strchr(name, '@'));
    if (!rank->frames && (!is_app || text_matches_any(preinstalled, name)))
        return APP_IS_SYSTEMS;
    return rank->sections >= FEWEST_SECTIONS && !rank->frames ? APP_TRACED_SECTIONS
           : rank->frames                                     ? APP_DREW
                                                              : APP_IS_SYSTEMS;
}

static int strength(enum app_reason reason)
{
    return reason == APP_TRACED_SECTIONS ? APP_DREW : reason;
}

static bool shows_use(const struct app_rank *rank)
{
    return rank->took_input || (rank->frames && rank->sections >= FEWEST_SECTIONS);
}

// One that does both beats one that only draws or only traces, however much.
static int compare_ranks(const void *left, const void *right)
{
    const struct app_rank *a = left, *b = right;
    bool a_shows = shows_use(a), b_shows = shows_use(b);
    uint64_t a_weight = a->frames + (a_shows ? 0 : a->sections),
             b_weight = b->frames + (b_shows ? 0 : b->sections);
    return strength(a->reason) != strength(b->reason) ? COMPARE(strength(b->reason), strength(a->reason))
           : a_shows != b_shows                       ? COMPARE(b_shows, a_shows)
           : a_weight != b_weight                     ? COMPARE(b_weight, a_weight)
                                                      : COMPARE(a->pid, b->pid);
}

app_rank_list app_ranks_find(const struct profile *profile, const struct frame_set *frames)
{
    struct ranking ranking = {.timeline = &profile->timeline};
    take_threads(&ranking);
    VEC_EACH (frame, &frames->list) {
        // What only moves layers is the window manager, even where the recording does not name it.
        if (!profile->timeline.tasks.items[frame->task].pid || frame->kind == FRAME_DISPLAY ||
            (frame->kind == FRAME_TIMELINE && !frame->has_buffer))
            continue;
        struct app_rank *rank = rank_of(&ranking, frame->task);
        rank->frames += frame->took_input ? WEIGHT_OF_TOUCHED_FRAME : 1;
        rank->took_input |= frame->took_input;
    }
    bool is_android = *profile->origin.build_fingerprint;
    VEC_EACH (rank, &ranking.ranks)
        is_android |= rank->has_runtime;
    size_t kept = 0;
    VEC_EACH (rank, &ranking.ranks) {
        rank->reason = reason_of(profile, rank, is_android);
        if (rank->reason || rank->frames)
            ranking.ranks.items[kept++] = *rank;
    }
    ranking.ranks.count = kept;
    VEC_SORT(&ranking.ranks, compare_ranks);
    id_table_free(&ranking.places);
    return ranking.ranks;
}

// An app's further processes are called "PACKAGE:NAME", of which the kernel may have kept only the end.
static bool may_be_one_app(const char *a, const char *b)
{
    size_t length = strcspn(a, ":");
    bool may_be_cut = strlen(a) == CUT_NAME_LENGTH || strlen(b) == CUT_NAME_LENGTH;
    return !*a || !*b || (strcspn(b, ":") == length && strncmp(a, b, length) == 0) ||
           (may_be_cut && (strchr(a, ':') || strchr(b, ':')));
}

bool app_rank_is_bystander(const struct profile *profile, const struct app_rank *app,
                           const struct app_rank *other)
{
    const char *name = profile->timeline.tasks.items[app->task].process_name,
               *other_name = profile->timeline.tasks.items[other->task].process_name;
    bool is_certain = app->reason >= APP_WAS_LAUNCHED || (app->took_input && !is_home_screen(name));
    return is_certain && !may_be_one_app(name, other_name) && other->reason < APP_WAS_LAUNCHED &&
           !shows_use(other);
}

static const struct {
    const char *name, *words;
} reasons[] = {
    [APP_IS_SYSTEMS] = {"system", "no app did anything"},
    [APP_IS_IDLE_HOME] = {"foreground", "it was in the foreground"},
    [APP_DREW] = {"foreground", "it was in the foreground"},
    [APP_TRACED_SECTIONS] = {"sections", "its sections were traced"},
    [APP_WAS_LAUNCHED] = {"launched", "it was launched"},
    [APP_IS_TARGET] = {"target", "it was the recording's target"},
};

const char *app_reason_name(enum app_reason reason)
{
    return reasons[reason].name;
}

const char *app_reason_words(enum app_reason reason)
{
    return reasons[reason].words;
}
