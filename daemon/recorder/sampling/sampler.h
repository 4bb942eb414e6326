// What all sources that put perf events on a target have in common: attaching and following, draining the
// buffers in the order of time, and reporting losses.
//
// Make it the first member of a driver's state. The functions that take a `void *` then serve in the driver.
#pragma once

#include "daemon/recorder/sampling/follower.h"

struct sampler {
    struct recorder *recorder;
    struct target target;
    char target_name[256]; // for errors, such as "process 12"
    event_list events;
    cpu_buffer_list buffers;
    struct attachments *attachments;
    struct pipeline *pipeline;
    struct follower *follower;
    bool (*screen)(struct sampler *sampler, struct pending_record *pending);

    uint64_t lost_samples;
    uint64_t exit_heard_ns, exit_checked_ns, task_buffers_paused_until_ns, settled_ns;
    bool behind; // the pipeline has work that it could do now
};

// To start, call these three in order. Fill in `events` before the second, and describe them to the stream
// before the third. After a failure, call sampler_close.
bool sampler_find_target(struct sampler *sampler, struct recorder *recorder, struct error *error);

// `screen` sees each record of the events as it is read, while its raw data is still there. It may change the
// record, and returns whether to keep it. `take` is the pipeline's, with the sampler as its context.
bool sampler_attach(struct sampler *sampler,
                    bool (*screen)(struct sampler *sampler, struct pending_record *pending),
                    record_handler *take, struct error *error);

bool sampler_go(struct sampler *sampler, struct error *error);

// Gives the pipeline the records from before a time that has passed.
void sampler_drain(struct sampler *sampler, uint64_t until_ns);

// As in struct driver.
uint64_t sampler_prepare_wait(void *state, poll_list *waits);
bool sampler_work(void *state);
bool sampler_is_waiting(void *state);
void sampler_settle(void *state);
bool sampler_stop(void *state);

// Frees all but the sampler itself. Closing events can take long.
void sampler_close(struct sampler *sampler);
