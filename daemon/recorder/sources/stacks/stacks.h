// The `stacks` source: samples events on a target, and gives the stream their call stacks.
#pragma once

#include "daemon/recorder/driver.h"

struct stacks;

// Returns when the events are live. The arguments must outlive the result.
struct stacks *stacks_start(const Perfd__RecorderConfig *config, struct stream *stream, note_list *notes,
                            struct error *error);

// Adds what to wait for. Returns the time by which stacks_work must be called in any case.
uint64_t stacks_prepare_wait(const struct stacks *stacks, poll_list *waits);

// Does what has come up. Returns false once every target has exited.
bool stacks_work(struct stacks *stacks);

// Whether the target is an app that has had no process yet.
bool stacks_is_waiting(const struct stacks *stacks);

// Call it before each chunk: it makes the kernel own up to losses, and tidies.
void stacks_settle(struct stacks *stacks);

// Stops sampling, and gives the stream all that is left. Returns false if every target had exited.
bool stacks_stop(struct stacks *stacks);

// Closing events can take long. Accepts NULL.
void stacks_close(struct stacks *stacks);
