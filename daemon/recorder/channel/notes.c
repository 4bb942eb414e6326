#include "daemon/recorder/channel/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

// Of each kind, so that remarks cannot crowd out a problem.
enum {
    MAX_NOTES = 24
};

void notes_add(note_list *notes, bool problem, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_repair_utf8(text);

    size_t alike = 0;
    VEC_EACH (note, notes) {
        alike += note->problem == problem;
        if (alike == MAX_NOTES || strcmp(note->text, text) == 0)
            return;
    }
    VEC_PUSH(notes, (struct note){xstrdup(text), problem});
}

void notes_drop_remarks(note_list *notes, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < notes->count; i++)
        if (notes->items[i].problem)
            notes->items[kept++] = notes->items[i];
        else
            free(notes->items[i].text);
    notes->count = kept;
}

void notes_free(note_list *notes)
{
    VEC_EACH (note, notes)
        free(note->text);
    VEC_FREE(notes);
}
