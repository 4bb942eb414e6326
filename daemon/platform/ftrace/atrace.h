// The properties with which Android decides which markers its processes write.
#pragma once

#include <stdint.h>

#include "common/base/vec.h"
#include "daemon/platform/ftrace/tracefs.h"

#define ATRACE_PROPERTIES "debug.atrace."
// Running processes watch this one alone, so it is the last to be written.
#define ATRACE_TAGS ATRACE_PROPERTIES "tags.enableflags"
#define ATRACE_APP_COUNT ATRACE_PROPERTIES "app_number"
#define ATRACE_APP_FORMAT ATRACE_PROPERTIES "app_%zu"

// Adds the tag of a category, such as "gfx".
bool atrace_add_category(const char *name, uint64_t *tags, struct error *error);

// The caller frees the list.
string_list atrace_category_names(uint64_t tags);

// Those that come with an app.
uint64_t atrace_default_tags(void);

// The rest run programs and wait for them. A property that is not set is empty.
bool atrace_get(const char *property, char value[TRACEFS_VALUE_SIZE], struct error *error);
bool atrace_set(const char *property, const char *value, struct error *error);

// What matches an app's processes other than its first. Up to Android 11 the only pattern is that for all
// apps. The caller frees it.
char *atrace_pattern_for_others(const char *app);
