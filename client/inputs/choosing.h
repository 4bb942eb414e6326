// Which recordings an analysis of many means: files, folders of them and collections, narrowed by label, time
// and device.
#pragma once

#include "client/lab/collection.h"
#include "client/model/intern.h"
#include "client/text/command.h"

extern const struct flag choosing_flags[];

// A zeroed one is empty, and takes all.
struct recording_group {
    struct session_choice choice;
    string_list names;    // paths, or sessions' ids
    string_list left_out; // sentences about chosen sessions that are not among them
    size_t failed;        // how many of those were tried, and went wrong
    struct key_table seen;
};

bool choosing_read_flags(const struct invocation *invocation, struct recording_group *group,
                         struct error *error);

// Adds the KEY=VALUE of each use of another flag.
bool choosing_read_labels(const struct invocation *invocation, const char *flag,
                          struct recording_group *group, struct error *error);

// `operand` is a recording, a session's id, a folder, a collection, or a comma list of those.
bool choosing_add(struct recording_group *group, const char *operand, struct error *error);

// Fails if nothing was chosen. `purpose` follows "was chosen" in the error, and may be empty.
bool choosing_check(const struct recording_group *group, const char *purpose, struct error *error);

void choosing_free(struct recording_group *group);
