#include "daemon/recorder/stream/writer.h"

#include <string.h>

#include "common/base/message.h"
#include "common/base/text.h"
#include "common/recording/process_name.h"
#include "daemon/platform/linux/proc.h"
#include "daemon/recorder/channel/channel.h"

static void to_differences(column64 *column, int64_t previous)
{
    VEC_EACH (value, column) {
        int64_t whole = *value;
        *value = (int64_t)((uint64_t)whole - (uint64_t)previous);
        previous = whole;
    }
}

static Perfd__Samples sample_columns(struct batch *batch)
{
    batch->header.samples = batch->times.count;
    to_differences(&batch->times, batch->header.first_ns);
    to_differences(&batch->weights, 0);

    Perfd__Samples samples = PERFD__SAMPLES__INIT;
    SET_REPEATED(&samples, time_delta, &batch->times);
    SET_REPEATED(&samples, thread, &batch->sample_threads);
    SET_REPEATED(&samples, stack, &batch->stacks);
    SET_REPEATED(&samples, weight_delta, &batch->weights);
    SET_REPEATED(&samples, event, &batch->events);
    SET_REPEATED(&samples, cpu, &batch->cpus);
    SET_REPEATED(&samples, stack_end, &batch->stack_ends);
    SET_REPEATED(&samples, address, &batch->addresses);
    SET_REPEATED(&samples, size, &batch->sizes);
    return samples;
}

// Notes and losses are messages of their own, which the chunk holds by pointer.
struct remarks {
    VEC(Perfd__Note *) notes;
    VEC(Perfd__Loss *) losses;
};

static void add_remarks(struct remarks *remarks, struct batch *batch)
{
    VEC_EACH (note, &batch->notes) {
        Perfd__Note message = PERFD__NOTE__INIT;
        message.text = note->text;
        message.problem = note->problem;
        VEC_PUSH(&remarks->notes, message_copy(&message.base));
        CHANNEL_REPORT(NOTE, .note = note->text);
    }
    for (int cause = 0; cause < LOSS_CAUSES; cause++) {
        const struct loss *loss = &batch->losses[cause];
        Perfd__Loss message = {PROTOBUF_C_MESSAGE_INIT(&perfd__loss__descriptor), cause, loss->count,
                               loss->first_ns, loss->last_ns};
        if (loss->count)
            VEC_PUSH(&remarks->losses, message_copy(&message.base));
        if (cause <= PERFD__LOSS_CAUSE__LOSS_CAUSE_SLOW_WRITER ||
            cause == PERFD__LOSS_CAUSE__LOSS_CAUSE_UNREAD_PROCESS)
            batch->header.lost += loss->count;
    }
}

// The kernel's records give only a main thread's name. By now the process may have gone or run another
// program, so its first argument counts only if the two agree.
static void complete_process_names(struct batch *batch)
{
    char argv0[256] = "";
    uint32_t read_pid = 0;
    VEC_EACH (entry, &batch->threads) {
        Perfd__Thread *thread = *entry;
        if (strlen(thread->process_name) < TASK_NAME_SIZE - 1 &&
            !process_name_is_binder_thread(thread->process_name))
            continue;
        if (thread->pid != read_pid && !proc_read_argv0(thread->pid, argv0, sizeof argv0))
            *argv0 = '\0';
        read_pid = thread->pid;
        const char *whole = text_basename(text_repair_utf8(argv0));
        if (process_name_completes(whole, thread->process_name)) {
            Perfd__Thread named = *thread;
            named.process_name = (char *)whole;
            *entry = message_copy(&named.base);
            message_free(thread);
        }
    }
}

void encoder_send(struct namer *namer, Perfd__Segment segment, struct batch *batch, struct crash_copy copy)
{
    if (batch->announces_app)
        channel_report_found();
    Perfd__Chunk chunk = PERFD__CHUNK__INIT;
    segment.clocks = &batch->clocks;
    chunk.segment = batch->header.sequence == 0 ? &segment : NULL;
    namer_fill(namer, batch, &chunk);
    complete_process_names(batch);
    SET_REPEATED(&chunk, threads, &batch->threads);
    SET_REPEATED(&chunk, unsampled, &batch->unsampled);

    Perfd__Stacks stacks = PERFD__STACKS__INIT;
    SET_REPEATED(&stacks, caller_distance, &batch->caller_distances);
    SET_REPEATED(&stacks, frame, &batch->stack_frames);
    chunk.stacks = stacks.n_frame ? &stacks : NULL;
    // Samples that waited for a file are older than their batch.
    VEC_EACH (time, &batch->times)
        batch->header.first_ns = MIN(batch->header.first_ns, (uint64_t)*time);
    Perfd__Trace trace = trace_columns_finish(&batch->trace, &batch->header.first_ns);
    chunk.trace = trace.n_kind ? &trace : NULL;
    Perfd__Samples samples = sample_columns(batch);
    chunk.samples = samples.n_stack ? &samples : NULL;

    struct remarks remarks = {0};
    add_remarks(&remarks, batch);
    SET_REPEATED(&chunk, notes, &remarks.notes);
    SET_REPEATED(&chunk, losses, &remarks.losses);

    Perfd__RecorderChunk report = PERFD__RECORDER_CHUNK__INIT;
    report.whole = chunk_encode(batch->header, &chunk);
    report.is_idle = !copy.is_urgent;
    if (copy.differs) {
        trace = trace_columns_finish(&copy.trace, &batch->header.first_ns);
        chunk.trace = &trace;
        report.crash_copy = chunk_encode(batch->header, &chunk);
    }
    CHANNEL_REPORT(CHUNK, .chunk = &report);
    free(report.whole.data);
    free(report.crash_copy.data);
    trace_columns_free(&copy.trace);
    FREE_MESSAGES(&remarks.notes);
    FREE_MESSAGES(&remarks.losses);
    batch_clear(batch);
}
