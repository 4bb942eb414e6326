// A recording as a Perfetto trace: a series of packets, none of which is kept once it is written.
#include "client/report/exports/export_format.h"
#include "client/report/exports/perfetto/perfetto_writer.h"
#include "common/base/message.h"
#include "common/base/text.h"

enum {
    SEQUENCE = 1,
    STATE_CLEARED = 1, // a sequence's flag: nothing interned before is needed
};

char *perfetto_text(struct perfetto_writer *writer, const char *text)
{
    char *copy = text_repair_utf8(xstrdup(text));
    VEC_PUSH(&writer->texts, copy);
    return copy;
}

// Traces that follow each other read as one.
void perfetto_send(struct perfetto_writer *writer, uint64_t time_ns, Perfetto__TracePacket *packet)
{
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

static void send_tree(struct perfetto_writer *writer, Perfetto__ProcessTree__Process *process,
                      Perfetto__ProcessTree__Thread *thread)
{
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
    tree.processes = &process;
    tree.n_processes = process != NULL;
    tree.threads = &thread;
    tree.n_threads = thread != NULL;
    perfetto_send(writer, writer->profile->timeline.from_ns, PACKET(.process_tree = &tree));
}

static void name_tasks(struct perfetto_writer *writer)
{
    const struct timeline *timeline = &writer->profile->timeline;
    VEC_EACH (known, &timeline->processes) {
        char *name = perfetto_text(writer, known->name);
        Perfetto__ProcessTree__Process process = PERFETTO__PROCESS_TREE__PROCESS__INIT;
        process.pid = known->pid;
        process.cmdline = &name;
        process.n_cmdline = *name != '\0';
        send_tree(writer, &process, NULL);
    }
    VEC_EACH (task, &timeline->tasks) {
        Perfetto__ProcessTree__Thread thread = PERFETTO__PROCESS_TREE__THREAD__INIT;
        thread.tid = task->tid;
        thread.tgid = perfetto_pid(task);
        thread.name = *task->name ? perfetto_text(writer, task->name) : NULL;
        send_tree(writer, NULL, &thread);
    }
}

static void write_perfetto(const struct profile *profile, uint32_t event, FILE *out)
{
    struct perfetto_writer writer = {.profile = profile, .out = out};
    begin_sequence(&writer, event);
    name_tasks(&writer);
    perfetto_write_cpus(&writer);
    perfetto_write_tracks(&writer);
    perfetto_write_samples(&writer, event);
}

const struct export_format perfetto_format = {.write = write_perfetto, .binary = true};
