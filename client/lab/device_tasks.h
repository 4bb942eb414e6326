// The same work for many devices at once, each on a thread of its own: one that hangs is given up at its time
// limit, and holds up no other.
#pragma once

#include <jansson.h>
#include <stdatomic.h>
#include <stdint.h>

#include "common/base/error.h"
#include "common/base/vec.h"

struct device_task;

// Only `work` is required, and only it runs on the device's thread.
struct device_job {
    bool (*work)(struct device_task *task, struct error *error);
    // Makes the work end: in good order at an interrupt, or at once at the time limit. Without it, late work
    // is left to end with perfctl, and so must use nothing but its task.
    void (*stop)(struct device_task *task, bool at_once);
    // Gets each task as it ends.
    void (*finish)(struct device_task *task);
};

struct device_task {
    const struct device_job *job;
    char *serial;
    void *context;
    bool is_running, failed;
    struct error error; // if it failed
    json_t *result;     // the work may set it, and it counts unless that failed

    struct thread *thread; // until it has been joined
    atomic_bool has_returned;
    bool work_failed;
    struct error work_error;
};

typedef VEC(struct device_task *) device_task_list;

struct device_task *device_tasks_add(device_task_list *tasks, const struct device_job *job,
                                     const char *serial, void *context);

// Starts them all, and returns when each has ended. A limit of 0 is none.
void device_tasks_run(const device_task_list *tasks, uint64_t limit_ns);

// For a caller that runs tasks again and again. The second waits until one ends, an interrupt comes or
// `*left_ns` has run down, and returns whether any still runs.
void device_task_start(struct device_task *task);
bool device_tasks_serve(const device_task_list *tasks, uint64_t *left_ns);

void device_tasks_free(device_task_list *tasks);

// One device's entry among the results of many. The first takes over `result`.
json_t *device_result_json(const char *serial, json_t *result);
json_t *device_error_json(const char *serial, const struct error *error);

// Prints one whole, from any thread, and releases it.
void device_print_entry(json_t *entry);
