// Which task a thread id meant at each time. The kernel reuses ids: a new task begins when an id runs again
// after its death, or is described with another process or a later birth.
#pragma once

#include "client/model/profile.h"
#include "client/model/trace_log.h"
#include "client/text/units.h"

struct task_life {
    uint64_t first_ns, last_ns; // of the events that named it
    uint64_t process_named_ns;  // when its `process_name` was stated
    uint32_t creator;           // a task, or NOBODY
    bool whole_process_is_target;
    bool process_stated;                // and not only inferred
    bool has_exited;                    // by its own last row, which comes a moment before the scheduler's
    bool id_is_free, process_has_ended; // as polling found, at the task's `died_ns`
};

struct task_table {
    struct timeline *timeline;
    VEC(struct task_life) lives; // by task
    struct id_table places;      // of each id in `holders`
    VEC(id_list) holders;        // the tasks that have had an id, in order
    bool all_are_targets;
    // Called just before the id of `task` passes to a new one.
    void (*on_reuse)(void *context, uint32_t task, uint64_t last_ns);
    void *context;
};

// The id's present task, even if that has died. NOBODY for the idle thread.
uint32_t task_table_get(struct task_table *table, uint32_t tid, uint64_t time_ns);

// The same, for an event that proves the thread alive.
uint32_t task_table_get_living(struct task_table *table, uint32_t tid, uint64_t time_ns);

// Looks back: the task that had the id at that time. NOBODY if none ever had it.
uint32_t task_table_find(struct task_table *table, uint32_t tid, uint64_t time_ns);

// If `tid` is that of the task's leader, and that has exited, it lives again. Returns whether so.
bool task_table_revive_leader(struct task_table *table, uint32_t task, uint32_t tid);

// Takes a TRACE_KIND(THREAD).
void task_table_describe(struct task_table *table, const struct trace_event *event);

// For a trace that does not list its threads' processes. Accepts NOBODY.
void task_table_infer_pid(struct task_table *table, uint32_t task, uint32_t pid);

// Adds the threads that have samples, gives the samples their tasks and names, and frees the table.
void task_table_finish(struct task_table *table, struct profile *profile, const task_list *sampled);

// Its last step, in processes.c.
void processes_finish(struct task_table *table, struct profile *profile);
