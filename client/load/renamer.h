// Turns a stack as it was recorded into the stack that is shown: with names, lines and inlined functions from
// symbol files, with R8's renaming undone, and without ART's own frames. The builder passes each sample's
// stack through it, so it serves every format.
#pragma once

#include "client/load/builder.h"

struct renamer;

// What `naming` points at must outlive the result.
struct renamer *renamer_new(struct builder *builder, struct naming naming);

// From now on, no symbol file is used for the library.
void renamer_leave_alone(struct renamer *renamer, uint32_t library);

// From now on, it is as if `naming` had asked for that.
void renamer_show_art_frames(struct renamer *renamer);

// Each stack is worked out once, from that of its caller.
uint32_t renamer_stack(struct renamer *renamer, uint32_t recorded);

// After the last sample: makes each Java method one function, and notes the files that were not used.
void renamer_finish(struct renamer *renamer);

void renamer_free(struct renamer *renamer);
