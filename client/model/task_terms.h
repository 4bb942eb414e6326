// A thread and its process, as reports name them. What the recording does not say is null in JSON.
#pragma once

#include "client/model/timeline.h"
#include "client/text/json_fields.h"

// For a pid or a tid, which is 0 if unknown.
static inline void set_known_id(json_t *object, const char *key, uint32_t id)
{
    set_known_number(object, key, id, id);
}

// "pid", "tid", "thread" and "process".
void set_task(json_t *object, const struct task *task);

// Without its folder. Empty if the name says nothing of the process.
const char *process_short_name(const char *name);

// For people: the short name of the task's process, or else its id. The caller frees it.
char *task_process_label(const struct task *task);
