#include "daemon/recorder/tasks/traced_threads.h"

#include <stdio.h>
#include <string.h>

#include "common/base/map.h"
#include "common/base/text.h"
#include "common/recording/process_name.h"

// Without scheduler events, or after a gap, deaths go unseen. So now and then /proc is asked.
enum {
    TIDIES_BETWEEN_CHECKS = 64
};

struct member {
    uint32_t tid, pid, creator;
    uint64_t born_ns;
    char name[TASK_NAME_SIZE];
    char *process_name; // only in a process's first thread, and NULL until it is needed
    uint32_t stated_in; // the table of threads's edition, or 0 if its row is out of date
    enum {
        ALIVE,
        DYING, // its last records, and those of its process, may be still to come
        DEAD
    } life;
};

struct traced_threads {
    struct row_sink sink;
    struct map members; // by tid
    uint32_t edition, tidies;
};

static struct member *find(const struct traced_threads *threads, uint32_t tid)
{
    return (struct member *)map_get(&threads->members, tid);
}

static void free_member(struct member *member)
{
    if (member)
        free(member->process_name);
    free(member);
}

static struct member *add(struct traced_threads *threads, uint32_t tid, uint32_t pid)
{
    free_member(find(threads, tid));
    struct member *member = NEW_WITH(struct member, .tid = tid, .pid = pid);
    map_put(&threads->members, tid, (uintptr_t)member);
    return member;
}

struct traced_threads *traced_threads_new(struct row_sink sink)
{
    struct traced_threads *threads = NEW_WITH(struct traced_threads, .sink = sink, .edition = 1);
    pid_list pids = {0}, tids = {0};
    proc_list_processes(&pids);
    VEC_EACH (pid, &pids) {
        proc_list_threads(*pid, &tids);
        VEC_EACH (tid, &tids)
            add(threads, *tid, *pid);
    }
    VEC_FREE(&pids);
    VEC_FREE(&tids);
    return threads;
}

static struct member *find_or_add(struct traced_threads *threads, uint32_t tid)
{
    struct member *member = find(threads, tid);
    struct proc_status status;
    return member ? member : add(threads, tid, proc_read_status(tid, &status) ? status.pid : 0);
}

static void make_sure_of_name(struct member *member)
{
    struct proc_stat stat;
    if (!member->name[0] && proc_read_stat(member->tid, member->tid, &stat))
        memcpy(member->name, stat.name, sizeof member->name);
}

// A thread's name is cut to 15 bytes, which is less than most packages have.
static const char *name_process(struct traced_threads *threads, uint32_t pid)
{
    if (pid == 0)
        return "";
    struct member *first = find_or_add(threads, pid);
    if (!first->process_name) {
        char argv0[256] = "";
        proc_read_argv0(pid, argv0, sizeof argv0);
        make_sure_of_name(first);
        first->process_name = xstrdup(argv0[0] ? text_basename(argv0) : first->name);
    }
    return first->process_name;
}

static void state(struct traced_threads *threads, uint64_t time_ns, struct member *member)
{
    member->stated_in = threads->edition;
    make_sure_of_name(member);
    const struct trace_event row = {
        time_ns,
        TRACE_KIND(THREAD),
        TRACE_NO_CPU,
        member->tid,
        .thread = {.pid = member->pid, .born_ns = member->born_ns, .creator_tid = member->creator},
        .name = member->name,
        .process_name = name_process(threads, member->pid)};
    threads->sink.add(threads->sink.context, &row);
}

void traced_threads_mention(struct traced_threads *threads, uint64_t time_ns, uint32_t tid, const char *name)
{
    if (tid == 0)
        return;
    struct member *member = find_or_add(threads, tid);
    if (name && strcmp(name, member->name) != 0) {
        snprintf(member->name, sizeof member->name, "%s", name);
        member->stated_in = 0;
        // A process's first thread is renamed when it execs, and when zygote makes an app of it.
        free(member->process_name);
        member->process_name = NULL;
    }
    if (member->stated_in != threads->edition)
        state(threads, time_ns, member);
}

uint32_t traced_threads_mention_writer(struct traced_threads *threads, uint64_t time_ns, uint32_t tid,
                                       uint32_t claimed_pid)
{
    struct member *member = find_or_add(threads, tid);
    if (member->pid == 0 && claimed_pid != 0) {
        member->pid = claimed_pid;
        member->stated_in = 0;
    }
    traced_threads_mention(threads, time_ns, tid, NULL);
    return member->pid;
}

void traced_threads_birth(struct traced_threads *threads, uint64_t time_ns, uint32_t creator, uint32_t tid,
                          bool is_thread, const char *name)
{
    traced_threads_mention(threads, time_ns, creator, NULL);
    uint32_t parent = find_or_add(threads, creator)->pid;
    char *inherited = is_thread ? NULL : xstrdup(parent ? name_process(threads, parent) : name);
    struct member *member = add(threads, tid, is_thread ? parent : tid);
    member->creator = creator;
    member->born_ns = time_ns;
    member->process_name = inherited;
    snprintf(member->name, sizeof member->name, "%s", name);
    state(threads, time_ns, member);
}

void traced_threads_death(struct traced_threads *threads, uint32_t tid)
{
    struct member *member = find(threads, tid);
    if (member)
        member->life = DYING;
}

void traced_threads_add_row(struct traced_threads *threads, const struct trace_event *row)
{
    if (row->tid)
        traced_threads_mention_writer(threads, row->time_ns, row->tid,
                                      row->kind == TRACE_KIND(SLICE_BEGIN) ? row->marker.pid : 0);
    traced_threads_mention(threads, row->time_ns,
                           row->kind == TRACE_KIND(SWITCH)        ? row->cpu_switch.next_tid
                           : row->kind == TRACE_KIND(WAKE)        ? row->wake.tid
                           : row->kind == TRACE_KIND(BINDER_SEND) ? row->binder_send.to_pid
                                                                  : 0,
                           NULL);
    threads->sink.add(threads->sink.context, row);
    if (row->kind == TRACE_KIND(SWITCH) && row->cpu_switch.state == THREAD_STATE(DEAD))
        traced_threads_death(threads, row->tid);
}

void traced_threads_restate(struct traced_threads *threads)
{
    threads->edition++;
}

void traced_threads_tidy(struct traced_threads *threads)
{
    bool checking = ++threads->tidies % TIDIES_BETWEEN_CHECKS == 0;
    VEC(struct member *) gone = {0};
    MAP_EACH (struct member, member, &threads->members) {
        // Zygote renames a child's thread and its arguments at different moments, so /proc is asked again.
        if (member->life == ALIVE && member->process_name &&
            process_name_is_provisional(member->process_name)) {
            free(member->process_name);
            member->process_name = NULL;
            member->stated_in = 0;
        }
        if (member->life == DEAD)
            VEC_PUSH(&gone, member);
        else if (member->life == DYING)
            member->life = DEAD;
        else if (checking && !proc_read_stat(member->tid, member->tid, &(struct proc_stat){0}))
            member->life = DYING;
    }
    VEC_EACH (member, &gone) {
        map_remove(&threads->members, (*member)->tid);
        free_member(*member);
    }
    VEC_FREE(&gone);
}

void traced_threads_free(struct traced_threads *threads)
{
    if (!threads)
        return;
    MAP_EACH (struct member, member, &threads->members)
        free_member(member);
    map_free(&threads->members);
    free(threads);
}
