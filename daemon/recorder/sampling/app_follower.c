#include "daemon/recorder/sampling/follower.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/platform/android/app_identity.h"
#include "daemon/platform/capabilities.h"

// A look costs a system call for each process on the device, so it is frequent only while the app is absent.
#define LOOK_WHILE_ABSENT_NS (15 * NS_PER_MS)
#define LOOK_WHILE_PRESENT_NS (100 * NS_PER_MS)
// With the zygotes attached, only a zygote that has restarted is left to find.
#define LOOK_WITH_ZYGOTES_NS NS_PER_SECOND
// How long a process that /proc no longer lists is remembered, for its last records.
#define MEMORY_NS NS_PER_SECOND

enum {
    MAX_HELD_BYTES = 24 << 20
};

// A process that has events on it, or that refused them.
struct followed {
    pid_t pid;
    enum {
        MEMBER,
        FOREIGN,
        ZYGOTE,
        UNDECIDED,
        REFUSED
    } status;
    uint64_t listed_ns;
    // While it is undecided.
    bool has_run; // since it was last identified
    struct backlog held;
    uint64_t held_count, dropped, first_ns, last_ns;
};

struct candidate {
    pid_t pid;
    enum identity identity;
};

struct app_follower {
    struct follower base;
    struct app app;
    pid_t own_pid;
    struct attachments *attachments;
    struct pipeline *pipeline;
    struct stream *stream;
    note_list *notes;
    bool may_attach_zygotes, has_zygote, has_member;

    struct map processes;
    size_t held_bytes;
    pid_list listed;
    VEC(struct candidate) candidates;
    uint64_t started_boot_ns, looked_ns, looked_before_ns;
};

static struct followed *find(const struct app_follower *follower, pid_t pid)
{
    return (struct followed *)map_get(&follower->processes, pid);
}

static void set_status(struct app_follower *follower, struct followed *process, int status)
{
    process->status = status;
    follower->has_zygote |= status == ZYGOTE;
    follower->base.has_seen_others |= status == FOREIGN && process->held_count;
    follower->has_member |= status == MEMBER;
    follower->base.is_waiting &= status != MEMBER;

    follower->held_bytes -= process->held.bytes;
    for (const struct pending_record *held; (held = backlog_peek(&process->held));
         backlog_pop(&process->held)) {
        struct pending_record sample = *held;
        if (status == MEMBER)
            pipeline_add(follower->pipeline, &sample);
    }
    if (status == MEMBER && process->dropped) {
        stream_add_loss(follower->stream, PERFD__LOSS_CAUSE__LOSS_CAUSE_QUEUE_FULL, process->dropped,
                        process->first_ns, process->last_ns);
        pipeline_add_gap(follower->pipeline, process->first_ns, process->last_ns, process->dropped);
    }
    if (status == MEMBER)
        pipeline_adopt(follower->pipeline, process->pid, ALL_THREADS);
    process->held_count = process->dropped = 0;
}

static struct followed *follow(struct app_follower *follower, pid_t pid, int status)
{
    struct followed *process = find(follower, pid);
    if (!process)
        map_put(&follower->processes, pid, (uintptr_t)(process = NEW(struct followed)));
    process->pid = pid;
    process->listed_ns = monotonic_ns();
    set_status(follower, process, status);
    return process;
}

static void forget(struct app_follower *follower, struct followed *process)
{
    set_status(follower, process, FOREIGN);
    map_remove(&follower->processes, process->pid);
    free(process);
}

static void hold(struct app_follower *follower, struct followed *process, const struct pending_record *sample)
{
    size_t before = process->held.bytes;
    if (process->dropped || follower->held_bytes >= MAX_HELD_BYTES || !backlog_push(&process->held, sample)) {
        process->first_ns = process->dropped++ ? process->first_ns : sample->record.time;
        process->last_ns = sample->record.time;
    }
    process->held_count++;
    follower->held_bytes += process->held.bytes - before;
}

// For a process whose fork was not seen. Unless zygotes may be attached, only the app's own can have events.
static int assumed_status(const struct app_follower *follower)
{
    return follower->may_attach_zygotes ? UNDECIDED : MEMBER;
}

static int inherited_status(const struct app_follower *follower, const struct followed *parent)
{
    if (!parent || parent->status == REFUSED)
        return assumed_status(follower);
    return parent->status == ZYGOTE ? UNDECIDED : (int)parent->status;
}

static void add(struct follower *base, struct pending_record *pending)
{
    struct app_follower *follower = (struct app_follower *)base;
    const struct perf_record *record = &pending->record;
    if (record->type == PERF_RECORD_LOST)
        pipeline_add(follower->pipeline, pending);
    // The events that own the buffers report on the recorder itself.
    if (record->type == PERF_RECORD_LOST || record->pid <= 0 || record->pid == follower->own_pid)
        return;
    struct followed *process = find(follower, record->pid);
    if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        int status = inherited_status(follower, find(follower, record->parent.pid));
        if (process)
            forget(follower, process);
        process = follow(follower, record->pid, status);
    } else if (!process || process->status == REFUSED) {
        process = follow(follower, record->pid, assumed_status(follower));
    }

    process->has_run = true;
    follower->base.has_seen_others |= process->status == FOREIGN;
    if (pending->id && process->status == UNDECIDED)
        hold(follower, process, pending);
    // Another app's threads must still come and go, but its files need not be opened.
    else if (process->status == MEMBER ||
             (!pending->id && (process->status != FOREIGN || record->type != PERF_RECORD_MMAP2)))
        pipeline_add(follower->pipeline, pending);
}

static void look(struct follower *base)
{
    struct app_follower *follower = (struct app_follower *)base;
    follower->looked_before_ns = follower->looked_ns;
    follower->looked_ns = monotonic_ns();
    follower->has_member = false;
    proc_list_processes(&follower->listed);
    VEC_EACH (pid, &follower->listed) {
        struct followed *process = find(follower, *pid);
        if (process) {
            process->listed_ns = follower->looked_ns;
            follower->has_member |= process->status == MEMBER;
        }
        // What was taken for a zygote may have been its child, just forked.
        if (process && process->status != ZYGOTE)
            continue;
        enum identity identity = app_identify(&follower->app, *pid, false, follower->may_attach_zygotes);
        if (identity != IDENTITY_FOREIGN && identity != IDENTITY_GONE)
            VEC_PUSH(&follower->candidates, (struct candidate){*pid, identity});
    }
}

static void plan_next_look(struct app_follower *follower)
{
    follower->base.next_look_ns = follower->looked_ns + (follower->has_zygote   ? LOOK_WITH_ZYGOTES_NS
                                                         : follower->has_member ? LOOK_WHILE_PRESENT_NS
                                                                                : LOOK_WHILE_ABSENT_NS);
}

// A process from a pool was forked long before it became the app, which was some time after the look before.
static void note_missed_time(const struct app_follower *follower, pid_t pid)
{
    struct proc_stat stat;
    if (!follower->looked_before_ns || !proc_read_stat(pid, pid, &stat))
        return;
    uint64_t missed_ns = stat.start_boot_ns >= follower->started_boot_ns
                             ? clock_ns(CLOCK_BOOTTIME) - stat.start_boot_ns
                             : monotonic_ns() - follower->looked_before_ns;
    NOTE(follower->notes,
         "up to %" PRIu64 " ms at the start of process %d were missed, before perfd found it",
         missed_ns / NS_PER_MS + 1, pid);
}

// Returns false only if a zygote, or a process that is the app's and has its name, cannot be sampled.
static bool attach(struct app_follower *follower, struct candidate candidate, struct error *error)
{
    bool is_member = identity_is_member(candidate.identity);
    struct followed *known = find(follower, candidate.pid);
    if (known) {
        if (known->status == ZYGOTE && candidate.identity != IDENTITY_ZYGOTE)
            set_status(follower, known, is_member ? MEMBER : UNDECIDED);
        return true;
    }
    if (!is_member && !follower->may_attach_zygotes)
        return true;

    if (attachments_add_process(follower->attachments, candidate.pid, false, error)) {
        follow(follower, candidate.pid,
               is_member                               ? MEMBER
               : candidate.identity == IDENTITY_ZYGOTE ? ZYGOTE
                                                       : UNDECIDED);
        pipeline_read_process(follower->pipeline, candidate.pid);
        if (is_member)
            note_missed_time(follower, candidate.pid);
        return true;
    }
    // Some of its events may have opened, so the app would be sampled in part.
    if (candidate.identity == IDENTITY_ZYGOTE && !error_is(error, ERROR_NOT_FOUND)) {
        follow(follower, candidate.pid, ZYGOTE);
        return false;
    }
    // Between taking its uid and being made dumpable, a process refuses everyone; the next look tries again.
    if (candidate.identity != IDENTITY_MEMBER || error_is(error, ERROR_NOT_FOUND))
        return true;
    follow(follower, candidate.pid, REFUSED);
    struct proc_status status;
    if (!error_is(error, ERROR_PERMISSION) || !proc_read_status(candidate.pid, &status) ||
        status.uid == follower->app.uid)
        return false;
    NOTE(follower->notes, "process %d of %s is isolated, and is left out: sampling it takes root",
         candidate.pid, follower->app.package);
    return true;
}

static void decide(struct app_follower *follower, struct followed *process)
{
    process->has_run = false;
    enum identity identity = app_identify(&follower->app, process->pid, true, false);
    if (identity == IDENTITY_GONE && process->held_count)
        NOTE(follower->notes,
             "process %d exited before it showed whose it was, so its %" PRIu64 " samples are left out",
             process->pid, process->held_count);
    if (identity != IDENTITY_UNDECIDED)
        set_status(follower, process, identity_is_member(identity) ? MEMBER : FOREIGN);
}

static void act(struct follower *base)
{
    struct app_follower *follower = (struct app_follower *)base;
    struct error error;
    VEC_EACH (candidate, &follower->candidates)
        if (!attach(follower, *candidate, &error))
            NOTE_PROBLEM(follower->notes, "a process of %s is left out: %s", follower->app.package,
                         error.message);
    follower->candidates.count = 0;

    VEC(struct followed *) gone = {0};
    MAP_EACH (struct followed, process, &follower->processes) {
        if (process->status == UNDECIDED && process->has_run)
            decide(follower, process);
        if (process->listed_ns + MEMORY_NS < follower->looked_ns)
            VEC_PUSH(&gone, process);
    }
    VEC_EACH (process, &gone)
        forget(follower, *process);
    VEC_FREE(&gone);
    plan_next_look(follower);
}

static void free_follower(struct follower *base)
{
    struct app_follower *follower = (struct app_follower *)base;
    MAP_EACH (struct followed, process, &follower->processes) {
        backlog_clear(&process->held);
        free(process);
    }
    map_free(&follower->processes);
    VEC_FREE(&follower->listed);
    VEC_FREE(&follower->candidates);
    free(follower);
}

struct follower *app_follower_start(const struct recorder *recorder, struct attachments *attachments,
                                    struct pipeline *pipeline, struct error *error)
{
    const Perfd__RecorderConfig *config = recorder->config;
    struct app_follower *follower = NEW_WITH(
        struct app_follower, .base = {add, look, act, free_follower, .is_waiting = true, .may_return = true},
        .app = {config->spec->app, config->app_uid, config->app_shares_uid}, .own_pid = getpid(),
        .attachments = attachments, .pipeline = pipeline, .stream = recorder->stream,
        .notes = recorder->notes, .may_attach_zygotes = capabilities_permit(CAP_SYS_PTRACE),
        .started_boot_ns = clock_ns(CLOCK_BOOTTIME));
    look(&follower->base);
    bool attached = true;
    VEC_EACH (candidate, &follower->candidates)
        attached = attached && attach(follower, *candidate, error);
    follower->candidates.count = 0;
    if (!attached) {
        free_follower(&follower->base);
        return NULL;
    }
    plan_next_look(follower);
    return &follower->base;
}
