// A recorder's stream, as its draining thread sees it: samples and losses go in, and never wait. A writer's
// thread turns them into chunks. If that falls too far behind, samples are dropped and counted.
#pragma once

#include "daemon/platform/worker.h"
#include "daemon/recorder/channel/recorder.pb-c.h"
#include "daemon/recorder/stream/dictionary.h"

struct stream;

struct stream_sample {
    uint64_t time, weight;
    struct thread *thread;
    uint32_t event, cpu;
    const struct frame *frames; // innermost first
    size_t frame_count;
    Perfd__StackEnd end;
    const uint64_t
        *stack_pointers;    // of each frame, 0 for the kernel's; NULL unless a walk has just reached its root
    uint64_t address, size; // of a single allocation; all of a stream's samples have them, or none
};

// Sees each trace event, also one that is dropped, and may add rows at the start of each segment.
struct stream_tap {
    void (*take)(void *context, const struct trace_event *event);
    void (*restate)(void *context, struct trace_columns *rows, uint64_t time_ns);
    void *context;
};

// `notes` must outlive it. Each segment restates them, and what is added goes into the next chunk. A ring
// takes out the remarks that were added while recording, once their segment has ended.
struct stream *stream_open(const Perfd__RecorderConfig *config, note_list *notes, struct error *error);

// Describe every event, in order, before stream_begin.
void stream_add_event(struct stream *stream, const Perfd__Event *event);

// The recording's time starts here.
void stream_begin(struct stream *stream);

// For the recorder's loop, once the daemon has been told that it is ready. No chunk is sent before.
void stream_let_write(struct stream *stream, source_set sources);

// Whether any of the session's recorders has the target's own switches.
void stream_set_own_switches(struct stream *stream, bool are_recorded);

// Samples from before the session's start, or after its stop, are left out, and waits are cut there.
void stream_keep_from(struct stream *stream, uint64_t time_ns);
void stream_keep_until(struct stream *stream, uint64_t time_ns);

// The nearest time at which a sample is kept.
uint64_t stream_clamp_time(const struct stream *stream, uint64_t time_ns);

// If the writer is too far behind, the event is dropped, and a gap says so.
void stream_add_trace(struct stream *stream, const struct trace_event *event);

// The same, as a callback.
void stream_take_row(void *stream, const struct trace_event *event);

// Events of `sources` are missing for that time. `cpu` may be TRACE_NO_CPU, and `events` 0 if unknown.
void stream_add_gap(struct stream *stream, source_set sources, int32_t cpu, uint64_t first_ns,
                    uint64_t last_ns, uint64_t events, Perfd__GapCause cause);

void stream_add_sample(struct stream *stream, const struct stream_sample *sample);

// Lists a thread that may have no sample.
void stream_add_thread(struct stream *stream, struct thread *thread);

void stream_add_unsampled(struct stream *stream, const Perfd__Unsampled *unsampled);

void stream_add_loss(struct stream *stream, Perfd__LossCause cause, uint64_t count, uint64_t first_ns,
                     uint64_t last_ns);

// For a source that can wait: after this, the next few samples and events will not be dropped.
void stream_catch_up(struct stream *stream);

void stream_set_tap(struct stream *stream, struct stream_tap tap);

// For a source whose events come late: it has given all of them up to this time. A ring's chunks then end by
// that time and not by the clock, so that its streams agree on where a segment begins and a save ends.
void stream_reach(struct stream *stream, uint64_t time_ns);

// The time at which a chunk would end now.
uint64_t stream_now(const struct stream *stream);

// Runs the job on the writer's thread, which is the one that may report to the daemon.
void stream_submit(struct stream *stream, struct job *job);

// While samples would be dropped, a descriptor that becomes readable when that may have changed. Otherwise
// -1.
int stream_wait_fd(struct stream *stream);

// Ends the chunk, and the segment too if it is due. A ring's are due at multiples of their length.
void stream_flush(struct stream *stream);

// Whether a segment has begun, or events were dropped, since the last call. What is still true must then be
// restated.
bool stream_take_new_segment(struct stream *stream);

// Tells the daemon that the app has been found.
void stream_announce_app(struct stream *stream);

// Sends everything, and waits until it has been sent.
void stream_finish(struct stream *stream);

// Accepts NULL.
void stream_close(struct stream *stream);
