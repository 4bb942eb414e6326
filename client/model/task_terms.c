#include "client/model/task_terms.h"

#include <string.h>

#include "common/base/text.h"
#include "common/recording/process_name.h"

void task_columns(struct cells *out, const void *row)
{
    const struct task *task = row;
    FIELD("pid", UNIT_NUMBER, NONZERO(task->pid));
    FIELD("tid", UNIT_NUMBER, task->tid);
    COLUMN("thread", out->title, UNIT_WORDS, SHOWN_AS(NONEMPTY(task->name), TAKEN(task_label(task))));
    FIELD("process", UNIT_WORDS, NONEMPTY(task->process_name));
}

void set_task(json_t *object, const struct task *task)
{
    json_object_update_new(object, row_json(task_columns, task, NULL));
}

void state_columns(struct cells *out, const void *row)
{
    const struct state_times *times = row;
    COLUMN("cpu_ns", "CPU", UNIT_NS, times->in[TASK_RUNNING]);
    COLUMN("runnable_ns", "Runnable", UNIT_NS, times->in[TASK_RUNNABLE]);
    COLUMN("blocked_ns", "Blocked", UNIT_NS, state_times_blocked(times));
    COLUMN("unknown_ns", out->in_full ? "Unknown" : NULL, UNIT_NS, times->unknown);
}

char *process_label(const char *name, uint32_t pid)
{
    return pid ? xasprintf("%s (%u)", *name ? name : "process", pid) : xstrdup("unknown");
}

const char *process_short_name(const char *name)
{
    // A main thread that joins the binder pool loses its name, and a trace may have no other for the process.
    if (process_name_is_binder_thread(name))
        return "";
    return name[0] == '/' ? text_basename(name) : name;
}

char *task_process_label(const struct task *task)
{
    const char *name = process_short_name(task->process_name);
    return *name       ? xstrdup(name)
           : task->pid ? xasprintf("process %u", task->pid)
                       : xasprintf("thread %u", task->tid);
}
