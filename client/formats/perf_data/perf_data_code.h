// Names and unwind tables for the code of a perf.data. Embedded symbols come first. After them come files on
// this machine, but only those that can be told to be the ones that ran.
#pragma once

#include "client/load/builder.h"
#include "common/perf_data/replay.h"
#include "common/unwind/table.h"

struct code_names;

// `files` may be NULL. `fd` is the perf.data's. The rest must outlive the result.
struct code_names *code_names_new(struct builder *builder, const struct replay *replay,
                                  struct symbol_files *files, int fd);

// The profile's stack frame.
uint32_t code_names_stack_frame(struct code_names *names, struct replay_frame frame);

// Never NULL. It lasts until the next call.
const struct unwind_rule *code_names_rule(struct code_names *names, struct replay_frame frame);

void code_names_free(struct code_names *names);

// ---- In perf_data_unwind.c ----

// Adds the user's stack frames to the replay's present item, a sample with registers, and sets its end.
void perf_data_unwind(struct replay *replay, struct code_names *names);

// For a stack that simpleperf unwound as far as a function without a name: it is whole if that function's
// file is at hand, and says that stacks begin there.
void perf_data_check_root(struct replay *replay, struct code_names *names);
