// Holds R8's mappings against the map ids in a recording. The mapping of another build would give plausible,
// wrong names.
#pragma once

#include "client/load/naming/gradle_project.h"
#include "client/load/naming/proguard.h"
#include "client/model/profile.h"

// Sets aside the mappings whose ids the recording contradicts, with a note for each. Returns whether there
// are any.
bool mapping_choice_check_given(struct proguard *given, const struct profile *profile, string_list *notes);

// Takes them back, for another recording.
void mapping_choice_reset(struct proguard *given);

// Whether the last check set every one aside.
bool mapping_choice_refused_all(struct proguard *given);

// Adds to `found` the project's mappings that the recording proves to be its own, and returns whether there
// are any. The notes say which, or else point to the others.
bool mapping_choice_search(struct gradle_project *project, struct proguard *found,
                           const struct profile *profile, string_list *notes);
