// An engine that draws by itself works as a pipeline: one thread prepares a frame, and another swaps it.
#include "client/analysis/explain/splitter.h"
#include "client/model/frames.h"
#include "client/model/lookup.h"
#include "common/base/text.h"

enum {
    // Without a known name, a producer is awake in nearly every frame, and for this much of their time.
    AWAKE_FRAMES_PERCENT = 90,
    BUSY_PERCENT = 10,
    FRAMES_LOOKED_AT = 32, // evenly picked
};

// Those of Flutter, Unity, Unreal and Godot.
static text_patterns known_names = {"io.flutter.ui", "UnityMain", "GameThread", "VkThread", NULL};

struct pipeline {
    uint32_t swapper;
    uint64_t score;
    VEC(const struct drawn_frame *) frames;
};

// Each Flutter engine has a number: "1.ui" feeds "1.gpu" or "1.raster".
static bool has_known_name(const struct task *task, const struct task *swapper)
{
    size_t prefix = strcspn(swapper->name, ".");
    return text_matches_any(known_names, task->name) ||
           (swapper->name[prefix] && strncmp(task->name, swapper->name, prefix) == 0 &&
            strcmp(task->name + prefix, ".ui") == 0);
}

// 0 if the task cannot be the producer.
static uint64_t score_of(const struct pipeline *pipeline, const struct task *task, const struct task *swapper)
{
    if (has_known_name(task, swapper))
        return UINT64_MAX;
    uint64_t running_ns = 0, wall_ns = 0;
    size_t looked_at = 0, awake = 0;
    for (size_t i = 0; i < pipeline->frames.count; i += pipeline->frames.count / FRAMES_LOOKED_AT + 1) {
        const struct drawn_frame *frame = pipeline->frames.items[i];
        struct state_times times = task_state_times(task, frame->start_ns, frame->end_ns);
        running_ns += times.in[TASK_RUNNING];
        wall_ns += frame_wall_ns(frame);
        looked_at++;
        // One that never rests is at work on something else.
        awake += times.in[TASK_RUNNING] && times.in[TASK_SLEEPING];
    }
    return awake * 100 >= looked_at * AWAKE_FRAMES_PERCENT && running_ns >= wall_ns / 100 * BUSY_PERCENT
               ? running_ns
               : 0;
}

struct map producers_find(const struct profile *profile)
{
    const task_list *tasks = &profile->timeline.tasks;
    struct map by_pid = {0}, producers = {0};
    VEC_EACH (frame, &profile_drawn_frames(profile)->list) {
        uint32_t pid = tasks->items[frame->task].pid;
        if (frame->kind != FRAME_SWAP || !pid)
            continue;
        struct pipeline *pipeline = (struct pipeline *)map_get(&by_pid, pid);
        if (!pipeline)
            map_put(&by_pid, pid, (uintptr_t)(pipeline = NEW_WITH(struct pipeline, .swapper = frame->task)));
        if (pipeline->swapper == frame->task)
            VEC_PUSH(&pipeline->frames, frame);
    }
    VEC_EACH (task, tasks) {
        struct pipeline *pipeline = (struct pipeline *)map_get(&by_pid, task->pid);
        uint32_t id = task - tasks->items;
        uint64_t score = pipeline && pipeline->swapper != id
                             ? score_of(pipeline, task, &tasks->items[pipeline->swapper])
                             : 0;
        if (score && score > pipeline->score) {
            pipeline->score = score;
            map_put(&producers, pipeline->swapper, id + 1);
        }
    }
    MAP_EACH (struct pipeline, pipeline, &by_pid)
        VEC_FREE(&pipeline->frames);
    map_free_with_values(&by_pid);
    return producers;
}
