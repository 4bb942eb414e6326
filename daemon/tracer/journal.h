// Changes to settings that the whole machine shares. Each is written to a file before it is made, so that
// whoever opens the file next can put back what a crash left behind. A setting that somebody else has changed
// since is never put back.
#pragma once

#include "daemon/platform/ftrace/tracefs.h"

// A place is one of these, or an instance's folder below tracefs.
#define PLACE_TOP_LEVEL "."
#define PLACE_PROPERTIES "properties"

// In the state directory.
#define JOURNAL_NAME "trace-journal"

struct journal;

// Of a place other than the properties. The caller frees it.
char *journal_folder_of(const char *place, struct error *error);

// Takes over `fd`. Waits until no other process has the file, then puts back all that it lists.
struct journal *journal_open(int fd);

void journal_close(struct journal *journal);

// Gives what a setting was before perfd first changed it, and from then on answers for it.
bool journal_adopt(struct journal *journal, const char *place, const char *name, const char **before,
                   struct error *error);

bool journal_set(struct journal *journal, const char *place, const char *name, const char *value,
                 struct error *error);

// Makes an instance for this process. Returns its place, which the caller frees.
char *journal_make_instance(struct journal *journal, const char *purpose, struct error *error);

// Whether every setting there is as perfd left it. With a `name`, only that one.
bool journal_is_intact(const struct journal *journal, const char *place, const char *name);

void journal_put_back(struct journal *journal, const char *place, const char *name);

// All of a place's, newest first; an instance that was made here is removed. A buffer that another tracer is
// running is left to it.
void journal_restore(struct journal *journal, const char *place);
