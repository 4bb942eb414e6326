// A thread and its process, as reports name them. What the recording does not say is null in JSON.
#pragma once

#include "client/model/lookup.h"
#include "client/text/columns.h"

// Of a struct task: "pid", "tid", "thread" and "process". The text has one column, under the title.
table_columns task_columns;
void set_task(json_t *object, const struct task *task);

// Of a struct state_times. Only a text in full has the unknown time.
table_columns state_columns;

// For people: "name (pid)". The caller frees it.
char *process_label(const char *name, uint32_t pid);

// Without its folder. Empty if the name says nothing of the process.
const char *process_short_name(const char *name);

// For people: the short name of the task's process, or else its id. The caller frees it.
char *task_process_label(const struct task *task);
