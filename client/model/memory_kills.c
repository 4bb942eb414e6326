#include "client/model/memory_kills.h"

#include "client/model/task_terms.h"
#include "client/text/units.h"
#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "common/recording/memory_kill.h"

// A dying process can be chosen again, through another thread or by the other killer.
#define SAME_KILL_NS (5 * NS_PER_SECOND)

memory_kill_list memory_kills_selected(const struct profile *profile)
{
    const struct timeline *timeline = &profile->timeline;
    memory_kill_list list = {0};
    struct map latest = {0}; // places plus 1, by pid
    VEC_EACH (seen, &timeline->memory_kills) {
        const struct task *task = &timeline->tasks.items[seen->task];
        uint32_t pid = task->pid ? task->pid : task->tid;
        size_t earlier = map_get(&latest, pid);
        // Polling learns of it only after the recording's end.
        struct memory_kill kill = *seen;
        kill.time_ns = profile_clamp_time(profile, kill.time_ns);
        if (!(task->selected || timeline_selects_process(timeline, pid)) ||
            !timeline_selects(timeline, kill.time_ns - (kill.time_ns == profile->end_ns)) ||
            (earlier && kill.time_ns < list.items[earlier - 1].time_ns + SAME_KILL_NS))
            continue;
        VEC_PUSH(&list, kill);
        map_put(&latest, pid, list.count);
    }
    map_free(&latest);
    return list;
}

char *memory_kill_describe(const struct profile *profile, const struct memory_kill *kill)
{
    const struct task *task = &profile->timeline.tasks.items[kill->task];
    char *text =
        task->pid ? process_label(process_short_name(task->process_name), task->pid) : task_label(task);
    char *words = memory_kill_words(kill->killer, kill->inferred);
    text_append(&text, " was %s at %s", words, format_duration(kill->time_ns - profile->start_ns).text);
    if (kill->has_score)
        text_append(&text, ", with oom_score_adj %d", kill->oom_score_adj);
    free(words);
    return text;
}
