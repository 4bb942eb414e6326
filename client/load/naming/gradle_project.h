// What the Android Gradle plugin has built in the project around the current folder. Only the plugin's own
// output folders are searched, once, when first asked for, and only up to a fixed number of entries.
#pragma once

#include "common/base/vec.h"

struct gradle_project;

// NULL outside a project.
struct gradle_project *gradle_project_open(void);

// The unstripped file that has the build id, or NULL. `path` is the recorded one. If there are only other
// builds of that library, `*other_build` is one of them. Both last as long as the project.
const char *gradle_project_library(struct gradle_project *project, const char *path, const char *build_id,
                                   const char **other_build);

// R8's mapping for each module and variant.
const string_list *gradle_project_mappings(struct gradle_project *project);

// Accepts NULL.
void gradle_project_close(struct gradle_project *project);
