// What a recorder's loop drives: the code that gets one or more sources out of the kernel and into a stream.
#pragma once

#include <poll.h>

#include "daemon/recorder/stream/stream.h"
#include "daemon/recorder/triggers/trigger_monitor.h"
#include "daemon/spec/source_table.h"

typedef VEC(struct pollfd) poll_list;

// It outlives the driver.
struct recorder {
    const Perfd__RecorderConfig *config;
    struct stream *stream;
    note_list *notes;
    source_set sources; // the config's, less those that were left out
    bool is_real_time;  // the thread that drives it
    bool has_started;   // the session has, so the other recorders are ready too
    bool has_switches;  // it gives a row for each switch of the target's threads
    VEC(Perfd__RecorderRefusal *) refusals;

    // A ring's.
    struct trigger_monitor *trigger_monitor;
    uint64_t cut_ns;       // a chunk must end when the stream comes to this time
    uint64_t asked_for_ns; // the latest time that the daemon has asked for a chunk to reach
};

// Call it before giving the stream an event of a source that comes late, and in order of time. A ring's chunk
// that is due before the event ends here.
void recorder_reach(struct recorder *recorder, uint64_t time_ns);

// For a driver's start, when some of its sources cannot run but others can. Returns false, and leaves `why`
// as the error to fail with, if one was asked for by name or none is left. Otherwise they are left out with a
// note.
bool recorder_leave_out(struct recorder *recorder, source_set sources, const struct error *why);

struct driver {
    size_t state_size; // the recorder allocates the state, zeroed, and frees it
    // Calls stream_begin, and returns once the events are live.
    bool (*start)(void *state, struct recorder *recorder, struct error *error);
    // Adds what to wait for. Returns the time by which `work` must be called in any case.
    uint64_t (*prepare_wait)(void *state, poll_list *waits);
    // Does what has come up. Returns false once every target has exited.
    bool (*work)(void *state);
    // Stops, and gives the stream all that is left. Returns false if every target had exited.
    bool (*stop)(void *state);
    // Comes after the daemon has been answered, so it may take long. It also follows a start that failed.
    void (*close)(void *state);

    // The rest may be left out.
    // Whether the target is an app that has had no process yet.
    bool (*is_waiting)(void *state);
    // Before each chunk that the clock ends: the time to report losses, and to tidy.
    void (*settle)(void *state);
    // A new segment has begun, which must say again what is still true.
    void (*restate)(void *state);
    // `work` comes in short steps, and being kept from it is how events are lost.
    bool real_time;
    // It takes over if `start` fails, which must then have left the recorder as it was.
    const struct driver *fallback;
};

#define DECLARE_DRIVER(id, name, ...) extern const struct driver name##_driver;
SOURCE_TABLE(DECLARE_DRIVER)
// They stand in for the drivers of all sampled sources, where only the phone's own samplers may sample.
extern const struct driver traced_perf_driver, simpleperf_driver;
