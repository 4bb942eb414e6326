#include "client/model/filter.h"

#include <stdio.h>
#include <string.h>

#include "client/text/names.h"
#include "common/base/text.h"
#include "common/recording/process_name.h"

static bool passes_id(const id_list *ids, uint32_t id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == id)
            return true;
    return ids->count == 0;
}

static bool passes_thread_name(const struct filter *filter, const char *name)
{
    // The kernel cuts names short, and users type them whole.
    size_t length = strlen(name), compared = length == KERNEL_THREAD_NAME_MAX ? length : length + 1;
    for (size_t i = 0; i < filter->threads.count; i++)
        if (strncmp(filter->threads.items[i], name, compared) == 0)
            return true;
    return filter->threads.count == 0;
}

// A recording may know a process only by the start or the end of its name.
static bool is_named(const char *recorded, const char *typed)
{
    return strcmp(recorded, typed) == 0 || strcmp(text_basename(recorded), typed) == 0 ||
           (!process_name_is_binder_thread(recorded) && process_name_completes(typed, recorded));
}

// An app's other processes are called PACKAGE:NAME.
static bool passes_process_name(const struct filter *filter, const char *name)
{
    VEC_EACH (app, &filter->apps)
        if (is_named(name, *app) || (text_starts_with(name, *app) && name[strlen(*app)] == ':'))
            return true;
    VEC_EACH (process, &filter->processes)
        if (is_named(name, *process))
            return true;
    return !filter->apps.count && !filter->processes.count;
}

unsigned filter_test_thread(const struct filter *filter, const struct task *task)
{
    return (passes_id(&filter->pids, task->pid) && passes_process_name(filter, task->process_name)
                ? FILTER_PID
                : 0) |
           (passes_id(&filter->tids, task->tid) ? FILTER_TID : 0) |
           (passes_thread_name(filter, task->name) ? FILTER_THREAD : 0);
}

bool filter_names_tasks(const struct filter *filter)
{
    return filter->pids.count || filter->tids.count || filter->apps.count || filter->processes.count;
}

bool filter_passes_function(const struct filter *filter, const char *name)
{
    for (size_t i = 0; i < filter->functions.count; i++)
        if (name_matches(name, filter->functions.items[i]))
            return true;
    return filter->functions.count == 0;
}

bool filter_may_pass_function(const struct filter *filter, const char *name)
{
    VEC_EACH (typed, &filter->functions)
        if (name_may_match(name, *typed))
            return true;
    return false;
}

static void begin_clause(FILE *out, const char *words)
{
    fprintf(out, "%s%s", ftell(out) ? " and " : "", words);
}

static void describe_ids(FILE *out, const char *words, const id_list *ids)
{
    if (ids->count)
        begin_clause(out, words);
    for (size_t i = 0; i < ids->count; i++)
        fprintf(out, "%s %u", i ? " or" : "", ids->items[i]);
}

static void describe_names(FILE *out, const char *words, const char *const *names, size_t count)
{
    if (count)
        begin_clause(out, words);
    for (size_t i = 0; i < count; i++)
        fprintf(out, "%s '%s'", i ? " or" : "", names[i]);
}

static void describe_time(FILE *out, struct time_range time)
{
    if (time.from_ns && time.to_ns) {
        begin_clause(out, "between ");
        fprintf(out, "%s and %s", format_duration(time.from_ns).text, format_duration(time.to_ns).text);
    } else if (time.from_ns || time.to_ns) {
        begin_clause(out, time.from_ns ? "after " : "before ");
        fputs(format_duration(MAX(time.from_ns, time.to_ns)).text, out);
    }
}

char *filter_describe(const struct filter *filter, unsigned tests)
{
    char *text;
    size_t size;
    FILE *out = must_allocate(open_memstream(&text, &size));
    if (tests & FILTER_PID) {
        describe_ids(out, "in process", &filter->pids);
        describe_names(out, "in the app", filter->apps.items, filter->apps.count);
        describe_names(out, "in a process named", filter->processes.items, filter->processes.count);
    }
    if (tests & FILTER_TID)
        describe_ids(out, "in thread", &filter->tids);
    if (tests & FILTER_THREAD)
        describe_names(out, "in a thread named", filter->threads.items, filter->threads.count);
    if (tests & FILTER_FUNCTION)
        describe_names(out, "under a function named", filter->functions.items, filter->functions.count);
    if (tests & FILTER_TIME)
        describe_time(out, filter->time);
    fclose(out);
    return text;
}

void filter_free(struct filter *filter)
{
    VEC_FREE(&filter->pids);
    VEC_FREE(&filter->tids);
    VEC_FREE(&filter->apps);
    VEC_FREE(&filter->processes);
    VEC_FREE(&filter->threads);
    VEC_FREE(&filter->functions);
}
