#include "client/lab/device_tasks.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "client/os/interrupts.h"
#include "client/os/system.h"
#include "client/os/threads.h"
#include "client/text/print.h"
#include "client/text/units.h"
#include "common/base/clock.h"

struct device_task *device_tasks_add(device_task_list *tasks, const struct device_job *job,
                                     const char *serial, void *context)
{
    if (!tasks->count)
        system_allow_many_files();
    struct device_task *task =
        NEW_WITH(struct device_task, .job = job, .serial = xstrdup(serial), .context = context);
    VEC_PUSH(tasks, task);
    return task;
}

static void *run_work(void *context)
{
    struct device_task *task = context;
    task->work_failed = !task->job->work(task, &task->work_error);
    task->has_returned = true;
    interrupts_wake(false);
    return NULL;
}

static void join(struct device_task *task)
{
    thread_join(task->thread);
    task->thread = NULL;
}

static void finish(struct device_task *task, bool failed)
{
    task->is_running = false;
    task->failed = failed;
    if (task->job->finish)
        task->job->finish(task);
}

void device_task_start(struct device_task *task)
{
    task->has_returned = false;
    task->is_running = true;
    if ((task->thread = thread_start(run_work, task)))
        return;
    error_set(&task->error, ERROR_LIMIT, "cannot start a thread for this device: %s", strerror(errno));
    if (task->job->stop)
        task->job->stop(task, true);
    finish(task, true);
}

// Only the time spent waiting is taken from `left_ns`: a pager that holds up the printing makes no device
// late.
bool device_tasks_serve(const device_task_list *tasks, uint64_t *left_ns)
{
    bool any_has_returned = false, any_runs = false;
    VEC_EACH (task, tasks)
        any_has_returned |= (*task)->is_running && (*task)->has_returned;
    uint64_t before_ns = monotonic_ns();
    interrupts_wait(-1, -1, any_has_returned ? 0 : MIN(*left_ns / NS_PER_MS + 1, INT_MAX));
    uint64_t waited_ns = monotonic_ns() - before_ns;
    *left_ns -= MIN(waited_ns, *left_ns);
    interrupts_take();

    VEC_EACH (each, tasks) {
        struct device_task *task = *each;
        if (task->is_running && task->has_returned) {
            join(task);
            task->error = task->work_error;
            finish(task, task->work_failed);
        }
        any_runs |= task->is_running;
    }
    return any_runs;
}

static void give_up(struct device_task *task, uint64_t limit_ns)
{
    if (task->job->stop) {
        task->job->stop(task, true);
        join(task);
    }
    error_set(&task->error, ERROR_UNREACHABLE,
              "no result within %s, though the device may yet act on it; --device-timeout allows longer",
              format_duration(limit_ns).text);
    finish(task, true);
}

void device_tasks_run(const device_task_list *tasks, uint64_t limit_ns)
{
    bool any_runs = false, told = false;
    VEC_EACH (task, tasks) {
        device_task_start(*task);
        any_runs |= (*task)->is_running;
    }
    for (uint64_t left_ns = limit_ns ? limit_ns : UINT64_MAX; any_runs && left_ns;) {
        bool stops = !told && interrupts_take();
        VEC_EACH (task, tasks)
            if (stops && (*task)->is_running && (*task)->job->stop)
                (*task)->job->stop(*task, false);
        told |= stops;
        any_runs = device_tasks_serve(tasks, &left_ns);
    }
    VEC_EACH (task, tasks)
        if ((*task)->is_running)
            give_up(*task, limit_ns);
}

void device_tasks_free(device_task_list *tasks)
{
    VEC_EACH (each, tasks) {
        struct device_task *task = *each;
        if (task->thread && !task->has_returned)
            continue;
        if (task->thread)
            join(task);
        json_decref(task->result);
        free(task->serial);
        free(task);
    }
    VEC_FREE(tasks);
}

json_t *device_result_json(const char *serial, json_t *result)
{
    return json_pack("{s:o,s:o?}", "serial", json_text(serial), "result", result);
}

json_t *device_error_json(const char *serial, const struct error *error)
{
    json_t *entry = json_pack("{s:o}", "serial", json_text(serial));
    json_object_update_new(entry, error_json(error));
    return entry;
}

void device_print_entry(json_t *entry)
{
    stream_lock(stdout);
    print_json(entry);
    stream_unlock(stdout);
}
