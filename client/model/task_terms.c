#include "client/model/task_terms.h"

#include <string.h>
#include <strings.h>

#include "common/base/text.h"

#define BINDER_THREAD "binder:"

void set_task(json_t *object, const struct task *task)
{
    set_known_id(object, "pid", task->pid);
    set_number(object, "tid", task->tid);
    set_known_text(object, "thread", task->name);
    set_known_text(object, "process", task->process_name);
}

const char *process_short_name(const char *name)
{
    // A main thread that joins the binder pool loses its name, and a systrace has no other for the process.
    if (strncasecmp(name, BINDER_THREAD, strlen(BINDER_THREAD)) == 0)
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
