// A recording as a Perfetto trace: a series of packets, none of which is kept once it is written.
#include "client/report/exports/export_format.h"
#include "client/report/exports/perfetto/perfetto_writer.h"
#include "common/base/message.h"
#include "common/base/text.h"

enum {
    SEQUENCE = 1,
    DEFAULT_PRIORITY = 120,
    STATE_CLEARED = 1, // a sequence's flag: nothing interned before is needed
};

char *perfetto_text(struct perfetto_writer *writer, const char *text)
{
    char *copy = text_repair_utf8(xstrdup(text));
    VEC_PUSH(&writer->texts, copy);
    return copy;
}

struct perfetto_thread *perfetto_thread(struct perfetto_writer *writer, uint32_t tid)
{
    struct perfetto_thread *thread = (struct perfetto_thread *)map_get(&writer->threads, tid);
    if (!thread) {
        thread = NEW_WITH(struct perfetto_thread, .name = tid ? "" : "swapper", .tid = tid, .task = NOBODY,
                          .priority = DEFAULT_PRIORITY);
        map_put(&writer->threads, tid, (uintptr_t)thread);
    }
    return thread;
}

// Traces that follow each other read as one.
void perfetto_send_as(struct perfetto_writer *writer, uint64_t time_ns, Perfetto__TracePacket *packet,
                      bool is_exact)
{
    writer->packets++;
    packet->has_supplement = !is_exact;
    packet->timestamp = time_ns;
    packet->trusted_packet_sequence_id = SEQUENCE;
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    ProtobufCBinaryData bytes = message_pack(&trace.base);
    fwrite(bytes.data, 1, bytes.len, writer->out);
    free(bytes.data);
    string_list_free(&writer->texts);
}

void perfetto_send_part(struct perfetto_writer *writer, const Supplement__Part *part)
{
    ProtobufCBinaryData bytes = message_pack(&part->base);
    perfetto_send(writer, writer->profile->timeline.from_ns, PACKET(.supplement = bytes));
    free(bytes.data);
}

static void begin_sequence(struct perfetto_writer *writer, uint32_t event)
{
    Perfetto__TracePacketDefaults__Timebase timebase = PERFETTO__TRACE_PACKET_DEFAULTS__TIMEBASE__INIT;
    timebase.name = perfetto_text(writer, writer->profile->events.items[event].name);
    Perfetto__TracePacketDefaults__PerfSampleDefaults samples =
        PERFETTO__TRACE_PACKET_DEFAULTS__PERF_SAMPLE_DEFAULTS__INIT;
    samples.timebase = &timebase;
    Perfetto__TracePacketDefaults defaults = PERFETTO__TRACE_PACKET_DEFAULTS__INIT;
    defaults.perf_sample_defaults = &samples;
    perfetto_send(writer, writer->profile->timeline.from_ns,
                  PACKET(.has_sequence_flags = true, .sequence_flags = STATE_CLEARED,
                         .trace_packet_defaults = *timebase.name ? &defaults : NULL));
}

static void send_tree(struct perfetto_writer *writer, uint64_t time_ns,
                      Perfetto__ProcessTree__Process *process, Perfetto__ProcessTree__Thread *thread)
{
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
    tree.processes = &process;
    tree.n_processes = process != NULL;
    tree.threads = &thread;
    tree.n_threads = thread != NULL;
    perfetto_send(writer, MAX(time_ns, writer->profile->timeline.from_ns), PACKET(.process_tree = &tree));
}

// Just after each one's birth, since Perfetto gives a name to whichever thread has the id then.
static void name_tasks(struct perfetto_writer *writer)
{
    const struct timeline *timeline = &writer->profile->timeline;
    struct map named_processes = {0};
    VEC_EACH (task, &timeline->tasks) {
        struct perfetto_thread *known = perfetto_thread(writer, task->tid);
        known->task = task - timeline->tasks.items;
        known->is_selected |= task->selected;
        known->name = *known->name ? known->name : task->name;
        if (task->born_ns >= timeline->to_ns)
            continue;
        char *name = perfetto_text(writer, task->process_name);
        Perfetto__ProcessTree__Process *process = MESSAGE(ProcessTree__Process, process_tree__process,
                                                          .pid = task->pid, .n_cmdline = 1, .cmdline = &name);
        bool names_process =
            task->pid && *name && (task_is_main(task) || !map_get(&named_processes, task->pid));
        if (names_process)
            map_put(&named_processes, task->pid, true);
        send_tree(writer, task->born_ns + 1, names_process ? process : NULL,
                  MESSAGE(ProcessTree__Thread, process_tree__thread, .tid = task->tid,
                          .tgid = perfetto_pid(task),
                          .name = *task->name ? perfetto_text(writer, task->name) : NULL));
    }
    map_free(&named_processes);
}

static void write_perfetto(const struct profile *profile, uint32_t event, FILE *out)
{
    struct perfetto_writer writer = {.profile = profile, .out = out};
    begin_sequence(&writer, event);
    perfetto_write_supplement(&writer);
    name_tasks(&writer);
    perfetto_write_trace_events(&writer);
    perfetto_write_tracks(&writer);
    perfetto_write_samples(&writer, event);
    perfetto_send_part(&writer, SUPPLEMENT(Part, part, .packets = writer.packets + 1));
    map_free_with_values(&writer.threads);
    key_table_free(&writer.kernel_symbols);
    id_table_free(&writer.tracks);
    id_table_free(&writer.async_tracks);
    map_free(&writer.open_track_events);
}

const struct export_format perfetto_format = {.write = write_perfetto, .holds_all = true, .binary = true};
