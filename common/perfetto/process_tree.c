// The lists of processes, threads and installed packages.
#include "common/perfetto/process_tree.h"

#include "common/base/text.h"
#include "common/perfetto/clocks.h"
#include "common/perfetto/decoder_parts.h"

enum {
    TREE_PROCESS = 1,
    TREE_THREAD = 2,
    TREE_END_TIME = 3,

    PROCESS_PID = 1,
    PROCESS_PARENT = 2,
    PROCESS_ARGUMENT = 3,
    PROCESS_UID = 5,
    PROCESS_START = 7,
    PROCESS_HAS_NO_ARGUMENTS = 9,

    THREAD_TID = 1,
    THREAD_NAME = 2,
    THREAD_PID = 3,

    LIST_PACKAGE = 1,
    PACKAGE_NAME = 1,
    PACKAGE_UID = 2,

    INIT_PID = 1,
    KTHREADD_PID = 2,
    KERNEL_NAME_LENGTH = 15,
    NAME_ROOM = 256,
    MAX_CREATORS = 16, // that are followed to find a thread's process
};

struct listed_process {
    uint32_t parent;
    uint64_t start;
};

struct process_tree {
    struct map pids;      // by tid
    struct map creators;  // by tid, of what was born in the trace; a new process has itself
    struct map processes; // by pid
};

static void release(void *state)
{
    struct process_tree *tree = state;
    map_free(&tree->pids);
    map_free(&tree->creators);
    map_free_with_values(&tree->processes);
}

static const struct perfetto_state_kind tree_kind = {sizeof(struct process_tree), .release = release};

uint32_t perfetto_process_of(struct perfetto_decoder *decoder, uint32_t tid)
{
    const struct process_tree *tree = perfetto_state(decoder, &tree_kind);
    for (int steps = 0; steps < MAX_CREATORS && tid; steps++) {
        uint32_t pid = map_get(&tree->pids, tid), creator = map_get(&tree->creators, tid);
        if (pid || creator == tid)
            return pid ? pid : tid;
        tid = creator;
    }
    return 0;
}

void perfetto_note_birth(struct perfetto_decoder *decoder, uint32_t tid, uint32_t beside_tid)
{
    struct process_tree *tree = perfetto_state(decoder, &tree_kind);
    if (beside_tid)
        map_put(&tree->creators, tid, beside_tid);
}

const char *perfetto_process_name(char *argument, bool is_only_argument)
{
    // A program that rewrites its arguments may join them with spaces.
    if (is_only_argument && strlen(argument) > KERNEL_NAME_LENGTH)
        argument[strcspn(argument, " ")] = '\0';
    return *argument == '/' || *argument == '.' ? text_basename(argument) : argument;
}

uint64_t perfetto_description_time(const struct perfetto_packet *packet)
{
    return packet->has_time ? packet->time_ns : perfetto_summary(packet->decoder)->end_ns;
}

// /proc adds the queue that a kernel's worker last served.
static char *without_work_queue(char *name)
{
    if (text_starts_with(name, "kworker/") && !text_starts_with(name, "kworker/R-"))
        name[strcspn(name, "+-")] = '\0';
    return name;
}

static void describe(struct perfetto_decoder *decoder, const struct trace_event *event)
{
    struct process_tree *tree = perfetto_state(decoder, &tree_kind);
    if (!event->tid || !event->thread.pid)
        return;
    map_put(&tree->pids, event->tid, event->thread.pid);
    perfetto_emit(decoder, event);
}

// Whether the pid was another process's when it was last listed. An orphan's new parent is init.
static bool replaces_another(struct perfetto_decoder *decoder, uint32_t pid, struct listed_process now)
{
    struct process_tree *tree = perfetto_state(decoder, &tree_kind);
    struct listed_process *known = (struct listed_process *)map_get(&tree->processes, pid);
    if (!known)
        map_put(&tree->processes, pid, (uintptr_t)(known = xmemdup(&now, sizeof now)));
    bool replaces = now.start && known->start
                        ? now.start != known->start
                        : known->parent && now.parent > INIT_PID && now.parent != known->parent;
    *known = now;
    return replaces;
}

static void read_process(const struct perfetto_packet *packet, struct bytes message, uint64_t time_ns)
{
    struct perfetto_decoder *decoder = packet->decoder;
    struct wire_field fields[PROCESS_HAS_NO_ARGUMENTS + 1];
    if (!WIRE_SPLIT(message, fields)) {
        perfetto_count_damage(decoder);
        return;
    }
    char first[NAME_ROOM] = "";
    size_t arguments = 0;
    WIRE_EACH (field, message)
        if (field.number == PROCESS_ARGUMENT && field.bytes.left && !arguments++)
            wire_text(field.bytes, first, sizeof first);

    uint32_t pid = fields[PROCESS_PID].value, parent = fields[PROCESS_PARENT].value;
    struct trace_event event = {time_ns, TRACE_KIND(THREAD), TRACE_NO_CPU, pid, .thread = {.pid = pid}};
    if (fields[PROCESS_HAS_NO_ARGUMENTS].value || pid == KTHREADD_PID || parent == KTHREADD_PID)
        event.name = without_work_queue(first);
    // /proc has a kernel thread's whole name, which the scheduler's events cut.
    if (event.name)
        event.process_name = strlen(first) > KERNEL_NAME_LENGTH ? first : NULL;
    else
        event.process_name = perfetto_process_name(first, arguments == 1);
    // Scheduler events tell of a death sooner.
    if (replaces_another(decoder, pid, (struct listed_process){parent, fields[PROCESS_START].value}) &&
        !(decoder->summary.sources & SOURCE_BIT(SOURCE_SCHEDULER))) {
        uint64_t born_ns = time_ns;
        if (fields[PROCESS_START].value &&
            perfetto_time(packet, PERFETTO_CLOCK_BOOTTIME, fields[PROCESS_START].value, &born_ns))
            event.time_ns = MIN(born_ns, time_ns);
        event.thread.born_ns = event.time_ns;
    }
    describe(decoder, &event);
    if (fields[PROCESS_UID].number && decoder->listener.process_owner)
        decoder->listener.process_owner(decoder->listener.context, pid, fields[PROCESS_UID].value);
}

static void read_thread(struct perfetto_decoder *decoder, struct bytes message, uint64_t time_ns)
{
    struct wire_field fields[THREAD_PID + 1];
    if (WIRE_SPLIT(message, fields))
        describe(decoder, &(struct trace_event){
                              time_ns, TRACE_KIND(THREAD), TRACE_NO_CPU, fields[THREAD_TID].value,
                              .thread = {.pid = (uint32_t)fields[THREAD_PID].value},
                              .name = without_work_queue(WIRE_TEXT(fields[THREAD_NAME].bytes, NAME_ROOM))});
    else
        perfetto_count_damage(decoder);
}

void perfetto_read_process_tree(const struct perfetto_packet *packet)
{
    // The packet's own time is when the reading began, before some of these were born.
    uint64_t time_ns = perfetto_description_time(packet), end = wire_find(packet->body, TREE_END_TIME).value,
             end_ns;
    if (end && perfetto_clock_convert(packet, PERFETTO_CLOCK_BOOTTIME, end, &end_ns))
        time_ns = MAX(time_ns, MIN(end_ns, MAX(time_ns, packet->decoder->summary.end_ns)));
    WIRE_EACH (field, packet->body) {
        if (field.number == TREE_PROCESS)
            read_process(packet, field.bytes, time_ns);
        else if (field.number == TREE_THREAD)
            read_thread(packet->decoder, field.bytes, time_ns);
    }
}

void perfetto_read_packages(const struct perfetto_packet *packet)
{
    const struct perfetto_listener *listener = &packet->decoder->listener;
    WIRE_EACH (field, packet->body) {
        struct wire_field fields[PACKAGE_UID + 1];
        if (field.number == LIST_PACKAGE && listener->package && WIRE_SPLIT(field.bytes, fields))
            listener->package(listener->context, WIRE_TEXT(fields[PACKAGE_NAME].bytes, NAME_ROOM),
                              fields[PACKAGE_UID].value);
    }
}
