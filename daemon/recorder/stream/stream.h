// A recorder's stream, as its draining thread sees it: samples and losses go in, and never wait. A writer's
// thread turns them into chunks. If that falls too far behind, samples are dropped and counted.
#pragma once

#include "daemon/recorder/recorder.pb-c.h"
#include "daemon/recorder/stream/dictionary.h"

struct stream;

struct stream_sample {
    uint64_t time, weight;
    struct thread *thread;
    uint32_t event, cpu;
    const struct frame *frames; // innermost first
    size_t frame_count;
    Perfd__StackEnd end;
};

// `notes` must outlive it. Each segment restates them, and what is added goes into the next chunk.
struct stream *stream_open(const Perfd__RecorderConfig *config, const note_list *notes, struct error *error);

// Describe every event, in order, before stream_begin.
void stream_add_event(struct stream *stream, const Perfd__Event *event);

// The recording's time starts here.
void stream_begin(struct stream *stream);

void stream_add_sample(struct stream *stream, const struct stream_sample *sample);

void stream_add_loss(struct stream *stream, Perfd__LossCause cause, uint64_t count, uint64_t first_ns,
                     uint64_t last_ns);

// Ends the chunk, and the segment too if it is due.
void stream_flush(struct stream *stream);

// Tells the daemon that the app has been found.
void stream_announce_app(struct stream *stream);

// Sends everything, and waits until it has been sent.
void stream_finish(struct stream *stream);

// Accepts NULL.
void stream_close(struct stream *stream);
