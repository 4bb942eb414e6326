// Loads a recording with the symbol files and mappings that no flag named. Only a loaded recording tells what
// it lacks, so it is loaded once more if a file turns up. A file is used only if it has the recorded id.
#pragma once

#include "client/formats/input_file.h"

struct discovery;

// One serves all the recordings of a command. `function` is the one whose lines are asked for, or NULL.
struct discovery *discovery_new(const char *function);

// As input_file_load, but without a given mapping that is of another build. A NULL `discovery` seeks no file.
// The profile's notes say what was used.
struct profile *discovery_load(struct discovery *discovery, const struct input_file *file,
                               struct load_options options, struct error *error);

void discovery_free(struct discovery *discovery);
