// The recordings that a folder or an archive stands for. They are known by their content, and are all of one
// kind, since a run may be there again as an export.
#pragma once

#include "client/formats/perfd/perfd_file.h"
#include "common/base/error.h"
#include "common/base/vec.h"

// Of a run that `record --repeat` set aside.
#define FAILED_RUN_ENDING PERFD_EXTENSION ".failed"

// Appends their names, and a sentence about the files that are left out. Fails if there are none.
bool folder_list(const char *path, string_list *names, string_list *left_out, struct error *error);
