// What the analysis commands share: the flags that choose samples and name their code, and loading the
// recording through them.
#pragma once

#include "client/inputs/discovery.h"
#include "client/load/load_options.h"
#include "client/model/profile.h"
#include "client/text/command.h"

// The filters, -e, and the flags that give better names.
extern const struct flag selection_flags[];

// What a frame is, and how long it may take.
extern const struct flag frame_flags[];

// The text of the mark that --from or --to names, or NULL.
const char *report_input_mark(const struct invocation *invocation, const char *flag);

// Whether -e or --time was given.
bool report_input_names_event(const struct invocation *invocation);

// Loads the recording that the command line names, with its filters applied. `event` is the one that -e
// or --time names, or else the first. With a NULL `event`, every sample is kept, and the filters choose only
// among the timeline.
struct profile *report_input_load(const struct invocation *invocation, uint32_t *event, struct error *error);

// The same, with options that no flag gives. It frees their naming.
struct profile *report_input_load_with(const struct invocation *invocation, struct load_options options,
                                       uint32_t *event, struct error *error);

// As report_input_load, for one of the several that it names. They share `naming`: a mapping may be large, or
// a pipe. `discovery` may be NULL.
struct profile *report_input_load_one(const struct invocation *invocation, struct naming naming,
                                      struct discovery *discovery, const char *name, uint32_t *event,
                                      struct error *error);

// Adds what the flags give to `naming`, which must be freed even after a failure.
bool report_input_read_naming(const struct invocation *invocation, struct naming *naming,
                              struct error *error);
void report_input_free_naming(struct naming *naming);

// As report_input_load, for the lines of `function`. Symbol files are also looked for where this machine has
// the recorded libraries.
struct profile *report_input_load_with_lines(const struct invocation *invocation, const char *function,
                                             uint32_t *event, struct error *error);
