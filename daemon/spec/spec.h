// Checks a client's Spec, and fills in what it left to the defaults.
#pragma once

#include "common/base/error.h"
#include "proto/perfd.pb-c.h"

enum {
    MAX_LABELS = 64
};

// Also sorts the labels, so that equal requests have equal bytes.
bool spec_check(Perfd__Spec *spec, struct error *error);

// What a request key is compared by. The caller frees it.
ProtobufCBinaryData spec_fingerprint(const Perfd__Spec *spec);

void spec_fill_defaults(Perfd__Spec *spec);

// Refuses text that is longer than `max_size` or is not UTF-8. `what` names it in the error.
bool spec_check_text(const char *text, size_t max_size, const char *what, struct error *error);

// For a schedule or a ring, which sets the labels `keys` itself, and needs `room` for all that perfd adds.
bool spec_check_own_labels(const Perfd__Spec *spec, const char *owner, const char *const keys[2], size_t room,
                           struct error *error);

// What a Spec can ask for on this machine, for message_free. It tries for real: settings such as
// perf_event_paranoid do not tell what a security module will allow.
Perfd__Abilities *abilities_probe(void);
