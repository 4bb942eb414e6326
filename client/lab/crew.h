// The same work for many devices at once, each in a process of its own: one that hangs is killed at its time
// limit, and holds up no other. The processes end with perfctl, however that ends.
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "client/device/transport/packet.h"
#include "common/base/error.h"

// The error of work that an interrupt ended.
#define CREW_INTERRUPTED "interrupted"

// How one device's work ended.
struct crew_outcome {
    const char *serial;
    bool failed;
    struct error error; // if it failed
    int exit_status;    // if it did not
    byte_list output;   // followed by a NUL
};

struct crew_job {
    // Runs in the device's process. Its notes are passed on as they come, behind the serial.
    bool (*work)(void *context, const char *serial, int *exit_status, struct error *error);
    // If set, gets each line of output as it comes, and the outcome keeps none.
    void (*take_line)(void *context, const char *serial, const char *line);
    // If set, gets each outcome as it comes.
    void (*take_outcome)(void *context, const struct crew_outcome *outcome);
    void *context;
    uint64_t limit_ns; // 0 for none
};

typedef VEC(struct crew_outcome) crew_outcome_list;

// The outcomes are in the order of `serials`, which they borrow. An interrupt is passed on to the work.
crew_outcome_list crew_run(const string_list *serials, const struct crew_job *job);

void crew_free_outcomes(crew_outcome_list *outcomes);

// {"serial", "result"} of work that printed a JSON document, or {"serial", "error"}.
json_t *crew_outcome_json(const struct crew_outcome *outcome);

// One device's entry among the results of many. The first takes over `result`.
json_t *device_result_json(const char *serial, json_t *result);
json_t *device_error_json(const char *serial, const struct error *error);
