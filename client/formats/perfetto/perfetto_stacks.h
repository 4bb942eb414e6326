// The stacks of a Perfetto trace. Names for their code may be appended to the trace, so they are kept as they
// were recorded until its end, and only then become the profile's.
#pragma once

#include "client/load/builder.h"
#include "common/perfetto/callstacks.h"

#define NO_STACK UINT32_MAX

struct perfetto_stacks *perfetto_stacks_new(struct builder *builder, struct naming naming);

// Returns an id for perfetto_stacks_name, or NO_STACK if the trace has lost a frame of it. `callstack` may be
// NULL.
uint32_t perfetto_stacks_add(struct perfetto_stacks *stacks, const struct perfetto_sequence *sequence,
                             struct perfetto_interned *callstack, enum stack_ending *ending);

void perfetto_stacks_add_symbol(struct perfetto_stacks *stacks, const struct perfetto_symbol *symbol);
void perfetto_stacks_add_renaming(struct perfetto_stacks *stacks, const struct perfetto_renaming *renaming);

// The profile's stack, after all has been added. The process's name chooses among the packages' renamings.
uint32_t perfetto_stacks_name(struct perfetto_stacks *stacks, uint32_t id, const char *process_name);

void perfetto_stacks_free(struct perfetto_stacks *stacks);
