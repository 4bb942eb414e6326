#include "daemon/recorder/sources/phone/sleepers.h"

static void free_sleeper(struct sleeper *sleeper)
{
    if (sleeper)
        kept_stack_free(&sleeper->stack);
    free(sleeper);
}

struct sleeper *sleepers_find(const struct sleepers *sleepers, pid_t tid)
{
    return (struct sleeper *)map_get(&sleepers->by_tid, tid);
}

struct sleeper *sleepers_add(struct sleepers *sleepers, pid_t pid, pid_t tid, uint64_t born_ns)
{
    free_sleeper(sleepers_find(sleepers, tid));
    struct sleeper *sleeper = NEW_WITH(struct sleeper, .process.pid = pid);
    sleeper->thread = (struct thread){.tid = tid, .process = &sleeper->process, .born_ns = born_ns};
    map_put(&sleepers->by_tid, tid, (uintptr_t)sleeper);
    return sleeper;
}

void sleepers_add_trace(const struct sleepers *sleepers, const struct trace_event *event)
{
    if (event->time_ns >= sleepers->from_ns)
        stream_add_trace(sleepers->recorder->stream, event);
}

static void tell_wait(const struct sleepers *sleepers, struct sleeper *sleeper, uint64_t until_ns)
{
    if (!sleeper->told_ns || until_ns <= sleeper->told_ns)
        return;
    stream_add_sample(sleepers->recorder->stream,
                      &(struct stream_sample){.time = sleeper->told_ns,
                                              .weight = until_ns - sleeper->told_ns,
                                              .thread = &sleeper->thread,
                                              .event = sleepers->wait_event,
                                              .cpu = sleeper->cpu,
                                              .frames = sleeper->stack.frames.items,
                                              .frame_count = sleeper->stack.frames.count,
                                              .end = sleeper->stack.end});
    sleeper->told_ns = until_ns;
}

void sleepers_reach(struct sleepers *sleepers, uint64_t time_ns, bool tells_all)
{
    if (tells_all || time_ns >= sleepers->recorder->cut_ns)
        MAP_EACH (struct sleeper, sleeper, &sleepers->by_tid)
            if (!sleeper->thread.exited_ns)
                tell_wait(sleepers, sleeper, time_ns);
    recorder_reach(sleepers->recorder, time_ns);
}

void sleepers_wake(const struct sleepers *sleepers, struct sleeper *sleeper, uint64_t time_ns)
{
    tell_wait(sleepers, sleeper, time_ns);
    sleeper->polls[1].time_ns = time_ns;
    if (sleeper->is_polling)
        sleepers_add_trace(sleepers, &sleeper->polls[1]);
    sleeper->is_asleep = sleeper->is_polling = false;
    sleeper->told_ns = 0;
}

static void end_sleeper(const struct sleepers *sleepers, struct sleeper *sleeper, uint64_t time_ns)
{
    tell_wait(sleepers, sleeper, time_ns);
    if (sleepers->recorder->trigger_monitor)
        trigger_monitor_notice_exit(sleepers->recorder->trigger_monitor, sleeper->thread.tid, time_ns);
    free_sleeper(sleeper);
}

void sleepers_remove(struct sleepers *sleepers, pid_t tid)
{
    struct sleeper *sleeper = sleepers_find(sleepers, tid);
    map_remove(&sleepers->by_tid, tid);
    end_sleeper(sleepers, sleeper, sleeper->thread.exited_ns);
}

void sleepers_end_all(struct sleepers *sleepers, uint64_t time_ns)
{
    MAP_EACH (struct sleeper, sleeper, &sleepers->by_tid)
        end_sleeper(sleepers, sleeper,
                    sleeper->thread.exited_ns ? MIN(sleeper->thread.exited_ns, time_ns) : time_ns);
    map_free(&sleepers->by_tid);
}

void sleepers_free(struct sleepers *sleepers)
{
    MAP_EACH (struct sleeper, sleeper, &sleepers->by_tid)
        free_sleeper(sleeper);
    map_free(&sleepers->by_tid);
}
