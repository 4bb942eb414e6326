#include "daemon/recorder/sampling/attachments.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/map.h"

// Each scan covers every thread alive at the time, and so all their descendants. A thread could escape this
// many only as the last of as long a chain, each created in the moment before its parent was reached.
enum {
    MAX_SCANS = 12
};

#define FORK_IN_FLIGHT_NS (200 * NS_PER_MS)

enum role {
    TRACKS = 1,
    SAMPLES = 2,
    INHERITED = 4,
    FROM_EXEC = 8,
};

struct open_event {
    int fd;
    int event; // its place in the event list, or -1 for task records
    size_t cpu_index;
    uint64_t id;
    uint64_t count_at_go;
    enum buffer_kind buffer;
};

// The events of one thread, or of one CPU for the whole system.
struct group {
    pid_t tid;
    unsigned roles;
    VEC(struct open_event) events;
    uint64_t may_be_forking_until_ns;
    bool ended;
    uint64_t cpu_enabled_ns;
};

struct attachments {
    const event_list *events;
    const cpu_buffer_list *buffers;
    note_list *notes;
    VEC(struct group *) groups;
    struct map tracked_threads; // to their groups
    struct map requested;       // likewise
    struct map event_numbers;   // by id, counted from 1
    uint64_t *closed_counts;    // for each event
    bool going, has_stopped, system_wide;
    const char *failed_event; // for the error after a failed open
};

struct attachments *attachments_new(const event_list *events, const cpu_buffer_list *buffers,
                                    note_list *notes)
{
    return NEW_WITH(struct attachments, .events = events, .buffers = buffers, .notes = notes,
                    .closed_counts = xcalloc(events->count, sizeof(uint64_t)));
}

static size_t count_usual(const event_list *events)
{
    return events->count - events->items[events->count - 1].is_on_request;
}

// On each CPU a thread has one more, for its task records.
bool attachments_check_room(const struct attachments *attachments, const struct target *target,
                            const Perfd__Spec *spec, struct error *error)
{
    size_t per_thread = (count_usual(attachments->events) + 1) * cpu_buffers_cpu_count(attachments->buffers);
    return target_check_descriptors(target, spec, per_thread, attachments->buffers->count, error);
}

// It includes the threads that inherited the event, living or not.
static uint64_t count_of(const struct open_event *open)
{
    uint64_t count;
    return read(open->fd, &count, sizeof count) == sizeof count ? count - open->count_at_go : 0;
}

static void close_events(struct attachments *attachments, struct group *group)
{
    VEC_EACH (open, &group->events) {
        if (open->event >= 0)
            attachments->closed_counts[open->event] += count_of(open);
        map_remove(&attachments->event_numbers, open->id);
        io_close(&open->fd);
    }
    VEC_FREE(&group->events);
}

static void free_group(struct attachments *attachments, struct group *group)
{
    if (map_get(&attachments->tracked_threads, group->tid) == (uintptr_t)group)
        map_remove(&attachments->tracked_threads, group->tid);
    if (map_get(&attachments->requested, group->tid) == (uintptr_t)group)
        map_remove(&attachments->requested, group->tid);
    close_events(attachments, group);
    free(group);
}

void attachments_free(struct attachments *attachments)
{
    if (!attachments)
        return;
    // Their counts are no longer wanted.
    VEC_EACH (group, &attachments->groups) {
        VEC_EACH (open, &(*group)->events)
            open->event = -1;
        free_group(attachments, *group);
    }
    VEC_FREE(&attachments->groups);
    map_free(&attachments->tracked_threads);
    map_free(&attachments->requested);
    map_free(&attachments->event_numbers);
    free(attachments->closed_counts);
    free(attachments);
}

static bool connect_event(const struct attachments *attachments, const struct open_event *open)
{
    return perf_buffer_connect(cpu_buffers_find(attachments->buffers, open->cpu_index, open->buffer)->kernel,
                               open->fd);
}

static struct perf_event_attr tracker_attributes(void)
{
    struct perf_event_attr tracker = perf_event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    tracker.mmap = tracker.mmap2 = tracker.comm = tracker.comm_exec = tracker.task = 1;
    tracker.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    return tracker;
}

// Events are opened enabled. Enabling them later could miss a thread that is inheriting them at that moment.
static bool open_event(struct attachments *attachments, struct group *group, size_t cpu_index, int event)
{
    const struct sampled_event *sampled = event >= 0 ? &attachments->events->items[event] : NULL;
    struct perf_event_attr attributes = sampled ? sampled->attributes : tracker_attributes();
    attributes.inherit = (group->roles & INHERITED) != 0;
    attributes.disabled = attributes.enable_on_exec = sampled && group->roles & FROM_EXEC;
    attachments->failed_event = (sampled ? sampled : attachments->events->items)->type.name;

    int cpu = cpu_buffers_find(attachments->buffers, cpu_index, BUFFER_TASKS)->cpu;
    struct open_event open = {perf_event_open(&attributes, group->tid, cpu), event, cpu_index,
                              .buffer = sampled ? sampled->buffer : BUFFER_TASKS};
    if (open.fd < 0 || ioctl(open.fd, PERF_EVENT_IOC_ID, &open.id) < 0 ||
        (sampled && sampled->filter && ioctl(open.fd, PERF_EVENT_IOC_SET_FILTER, sampled->filter) < 0) ||
        ((!sampled || attachments->going) && !connect_event(attachments, &open))) {
        io_close(&open.fd);
        return false;
    }
    VEC_PUSH(&group->events, open);
    if (sampled)
        map_put(&attachments->event_numbers, open.id, event + 1);
    return true;
}

static bool open_on_cpu(struct attachments *attachments, struct group *group, size_t cpu_index)
{
    int first = group->roles & TRACKS ? -1 : 0,
        end = group->roles & SAMPLES ? (int)count_usual(attachments->events) : 0;
    for (int event = first; event < end; event++)
        if (!open_event(attachments, group, cpu_index, event))
            return false;
    return true;
}

static struct group *add_group(struct attachments *attachments, pid_t tid, unsigned roles)
{
    struct group *group = NEW_WITH(struct group, .tid = tid, .roles = roles);
    VEC_PUSH(&attachments->groups, group);
    return group;
}

// Returns false with errno set; ESRCH means that the thread has gone.
static bool attach_thread(struct attachments *attachments, pid_t pid, pid_t tid, unsigned roles)
{
    struct group *group = add_group(attachments, tid, roles);
    for (size_t cpu_index = 0; cpu_index < cpu_buffers_cpu_count(attachments->buffers); cpu_index++) {
        if (!open_on_cpu(attachments, group, cpu_index)) {
            // What was opened stays, since a child may have inherited it.
            if (group->events.count == 0)
                free_group(attachments, attachments->groups.items[--attachments->groups.count]);
            return false;
        }
    }
    if (roles & TRACKS)
        map_put(&attachments->tracked_threads, tid, (uintptr_t)group);
    struct proc_stat stat;
    if (roles & TRACKS && !(roles & FROM_EXEC) && proc_read_stat(pid, tid, &stat) && stat.state != 'S')
        group->may_be_forking_until_ns = monotonic_ns() + FORK_IN_FLIGHT_NS;
    return true;
}

static bool explain(const struct attachments *attachments, const char *noun, pid_t id, struct error *error)
{
    char target[32];
    snprintf(target, sizeof target, "%s %d", noun, id);
    if (errno == ESRCH)
        return FAIL(error, ERROR_NOT_FOUND, "%s has exited", target);
    perf_event_explain(error, attachments->failed_event, target);
    return false;
}

// A thread that a later scan finds may have inherited its events already. It is opened all the same, since it
// may have only some; the second copy of its samples is dropped when they are read.
static bool attach_all_threads(struct attachments *attachments, pid_t pid, unsigned roles)
{
    pid_list tids = {0};
    struct map seen = {0};
    bool attached_any = false, stable = false;
    int cause = ESRCH;
    for (int scan = 0; scan < MAX_SCANS && !stable && cause == ESRCH; scan++) {
        proc_list_threads(pid, &tids);
        stable = true;
        // Newest first: those are the likeliest to be creating threads.
        for (size_t i = tids.count; i-- > 0 && cause == ESRCH;) {
            pid_t tid = tids.items[i];
            if (map_get(&seen, tid))
                continue;
            map_put(&seen, tid, true);
            stable = false;
            if (map_get(&attachments->tracked_threads, tid) || attach_thread(attachments, pid, tid, roles))
                attached_any = true;
            else
                cause = errno;
        }
    }
    VEC_FREE(&tids);
    map_free(&seen);
    errno = cause;
    return attached_any && cause == ESRCH;
}

bool attachments_add_process(struct attachments *attachments, pid_t pid, bool from_exec, struct error *error)
{
    return attach_all_threads(attachments, pid, TRACKS | SAMPLES | INHERITED | (from_exec ? FROM_EXEC : 0)) ||
           explain(attachments, "process", pid, error);
}

bool attachments_add_again(struct attachments *attachments, pid_t pid, struct error *error)
{
    map_remove(&attachments->tracked_threads, pid);
    return attachments_add_process(attachments, pid, false, error);
}

bool attachments_add_thread(struct attachments *attachments, pid_t pid, pid_t tid, struct error *error)
{
    return (attach_all_threads(attachments, pid, TRACKS | INHERITED) &&
            attach_thread(attachments, pid, tid, SAMPLES)) ||
           explain(attachments, "thread", tid, error);
}

bool attachments_add_system(struct attachments *attachments, struct error *error)
{
    attachments->system_wide = true;
    for (size_t cpu_index = 0; cpu_index < cpu_buffers_cpu_count(attachments->buffers); cpu_index++) {
        if (!open_on_cpu(attachments, add_group(attachments, ALL_PROCESSES, TRACKS | SAMPLES), cpu_index) &&
            errno != ENODEV) {
            perf_event_explain(error, attachments->failed_event, "the whole system");
            return false;
        }
    }
    return true;
}

bool attachments_go(struct attachments *attachments, struct error *error)
{
    attachments->going = true;
    VEC_EACH (group, &attachments->groups) {
        VEC_EACH (open, &(*group)->events) {
            if (open->event < 0)
                continue;
            open->count_at_go = count_of(open);
            if (!connect_event(attachments, open))
                return FAIL_ERRNO(error, "cannot connect the events of thread %d to their ring",
                                  (*group)->tid);
        }
    }
    return true;
}

uint64_t attachments_count(const struct attachments *attachments, size_t event)
{
    uint64_t count = attachments->closed_counts[event];
    VEC_EACH (group, &attachments->groups)
        VEC_EACH (open, &(*group)->events)
            count += open->event == (int)event ? count_of(open) : 0;
    return count;
}

void attachments_stop(struct attachments *attachments)
{
    attachments->has_stopped = true;
    VEC_EACH (group, &attachments->groups)
        VEC_EACH (open, &(*group)->events)
            if (open->event >= 0)
                ioctl(open->fd, PERF_EVENT_IOC_DISABLE, 0);
}

static struct group *request_event(struct attachments *attachments, size_t event, pid_t tid)
{
    struct group *group = add_group(attachments, tid, 0);
    for (size_t cpu_index = 0; cpu_index < cpu_buffers_cpu_count(attachments->buffers); cpu_index++) {
        if (!open_event(attachments, group, cpu_index, (int)event)) {
            free_group(attachments, attachments->groups.items[--attachments->groups.count]);
            return NULL;
        }
    }
    map_put(&attachments->requested, tid, (uintptr_t)group);
    return group;
}

bool attachments_sample_thread(struct attachments *attachments, size_t event, pid_t tid, uint64_t period)
{
    struct group *group = (struct group *)map_get(&attachments->requested, tid);
    if (!group && !(group = request_event(attachments, event, tid)))
        return false;
    VEC_EACH (open, &group->events)
        ioctl(open->fd, PERF_EVENT_IOC_PERIOD, &period);
    return true;
}

void attachments_enable(struct attachments *attachments, size_t event, bool is_on)
{
    VEC_EACH (group, &attachments->groups)
        VEC_EACH (open, &(*group)->events)
            if (open->event == (int)event && !attachments->has_stopped)
                ioctl(open->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int attachments_event_of(const struct attachments *attachments, uint64_t id)
{
    return (int)map_get(&attachments->event_numbers, id) - 1;
}

// The kernel copies events early in a fork, and shows the child in /proc late. Only a thread that was running
// when it was attached can have been between the two, and only with its first fork since.
void attachments_notice_fork(struct attachments *attachments, const struct perf_record *fork)
{
    struct group *parent = (struct group *)map_get(&attachments->tracked_threads, fork->parent.tid);
    if (!parent || fork->time >= parent->may_be_forking_until_ns)
        return;
    parent->may_be_forking_until_ns = 0;
    if (map_get(&attachments->tracked_threads, fork->tid))
        return;

    struct error error;
    if (attach_thread(attachments, fork->pid, fork->tid, parent->roles))
        attachments->groups.items[attachments->groups.count - 1]->may_be_forking_until_ns = 0;
    else if (errno != ESRCH && !explain(attachments, "thread", fork->tid, &error))
        NOTE(attachments->notes, "a new thread may have been missed: %s", error.message);
}

void attachments_mark_ended(struct attachments *attachments)
{
    if (attachments->system_wide)
        return;
    // Whoever inherited any of a group's events inherited its first.
    size_t count = attachments->groups.count;
    struct pollfd *firsts = xcalloc(count, sizeof *firsts);
    for (size_t i = 0; i < count; i++)
        firsts[i].fd = attachments->groups.items[i]->events.items[0].fd;
    poll(firsts, count, 0);
    for (size_t i = 0; i < count; i++)
        attachments->groups.items[i]->ended = firsts[i].revents & POLLHUP;
    free(firsts);
}

bool attachments_close_ended(struct attachments *attachments)
{
    bool sampling = false;
    size_t kept = 0;
    VEC_EACH (group, &attachments->groups) {
        if ((*group)->ended) {
            free_group(attachments, *group);
        } else {
            sampling |= ((*group)->roles & SAMPLES) != 0;
            attachments->groups.items[kept++] = *group;
        }
    }
    attachments->groups.count = kept;
    return sampling;
}

// A dead event's clock stands still.
static bool cpu_is_sampled(struct group *group)
{
    struct {
        uint64_t count, enabled_ns;
    } reading;
    if (group->events.count == 0 ||
        read(group->events.items[0].fd, &reading, sizeof reading) != sizeof reading ||
        reading.enabled_ns == group->cpu_enabled_ns)
        return false;
    group->cpu_enabled_ns = reading.enabled_ns;
    return true;
}

size_t attachments_revive_cpus(struct attachments *attachments)
{
    size_t revived = 0;
    for (size_t cpu_index = 0; attachments->system_wide && cpu_index < attachments->groups.count;
         cpu_index++) {
        struct group *group = attachments->groups.items[cpu_index];
        if (cpu_is_sampled(group))
            continue;
        close_events(attachments, group);
        if (open_on_cpu(attachments, group, cpu_index))
            revived++;
        else
            close_events(attachments, group);
    }
    return revived;
}
