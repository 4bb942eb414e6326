// The recorder's remarks for whoever reads the figures: a fallback, a limit, something it could not do.
#pragma once

#include <stdbool.h>

#include "common/base/vec.h"

struct note {
    char *text;
    bool problem; // a reason not to trust the figures
};

typedef VEC(struct note) note_list;

// Repeats are dropped, and so is everything after the first few dozen.
__attribute__((format(printf, 3, 4))) void notes_add(note_list *notes, bool problem, const char *format, ...);

#define NOTE(notes, ...) notes_add(notes, false, __VA_ARGS__)
#define NOTE_PROBLEM(notes, ...) notes_add(notes, true, __VA_ARGS__)

// Takes out those from this place on that are not problems.
void notes_drop_remarks(note_list *notes, size_t first);

void notes_free(note_list *notes);
