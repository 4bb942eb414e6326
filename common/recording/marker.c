#include "common/recording/marker.h"

#include <string.h>

#include "common/base/memory.h"

struct marker_form {
    char letter;
    Perfd__TraceKind kind;
    bool track;  // comes before the name
    bool number; // comes after the name: a cookie, or a counter's value
};

static const struct marker_form forms[] = {
    {'B', TRACE_KIND(SLICE_BEGIN), false, false}, {'E', TRACE_KIND(SLICE_END), false, false},
    {'C', TRACE_KIND(COUNTER), false, true},      {'S', TRACE_KIND(ASYNC_BEGIN), false, true},
    {'F', TRACE_KIND(ASYNC_END), false, true},    {'G', TRACE_KIND(ASYNC_BEGIN), true, true},
    {'H', TRACE_KIND(ASYNC_END), true, true},     {'I', TRACE_KIND(INSTANT), false, false},
    {'N', TRACE_KIND(INSTANT), true, false},
};

// Ends `text` at a bar, and returns what followed it.
static char *cut_at(char *bar)
{
    if (!bar)
        return NULL;
    *bar = '\0';
    return bar + 1;
}

// A counter's may be written as by %f or %g. Its fraction is dropped.
static bool read_number(const char *field, int64_t *number)
{
    char *end;
    *number = strtoll(field, &end, 10);
    if (end == field || !*end || !strchr(".eE", *end))
        return end != field && !*end;
    bool has_point = *end == '.';
    double value = strtod(field, &end);
    *number = value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
    return has_point || !*end;
}

// Names may hold bars, so this is the last field that is a number. A category may follow it.
static bool cut_number(char *text, int64_t *number)
{
    for (char *field; (field = cut_at(strrchr(text, '|')));)
        if (read_number(field, number))
            return true;
    return false;
}

static bool parse_fields(const struct marker_form *form, char *text, struct trace_event *event)
{
    char *end;
    long long pid = strtoll(text, &end, 10);
    if (*end != '|' || pid < 0 || pid > INT32_MAX)
        return false;
    char *name = end + 1;
    event->marker.pid = pid;
    if (form->number && !cut_number(name, &event->marker.number))
        return false;
    event->track = form->track ? name : NULL;
    event->name = form->track ? cut_at(strchr(name, '|')) : name;
    return true;
}

bool marker_parse(char *text, struct trace_event *event)
{
    for (size_t size = strlen(text); size && (text[size - 1] == '\n' || text[size - 1] == '\r');)
        text[--size] = '\0';
    const struct marker_form *form = forms;
    while (form < forms + COUNT_OF(forms) && form->letter != text[0])
        form++;
    if (form == forms + COUNT_OF(forms))
        return false;

    struct trace_event parsed = {event->time_ns, form->kind, event->cpu, .tid = event->tid};
    bool valid = form->kind == TRACE_KIND(SLICE_END)
                     ? !text[1] || text[1] == '|'
                     : text[1] == '|' && parse_fields(form, text + 2, &parsed);
    if (valid)
        *event = parsed;
    return valid;
}

bool marker_is_named(const char *text, const char *name)
{
    size_t length = strlen(name);
    return strncmp(text, name, length) == 0 && (!text[length] || text[length] == ' ');
}

// A late one has a slice inside it that is named "Choreographer#doFrame - resynced to ...".
bool marker_is_do_frame(const char *text)
{
    return marker_is_named(text, "Choreographer#doFrame") &&
           !marker_is_named(text, "Choreographer#doFrame -");
}

bool marker_is_draw_frame(const char *text)
{
    return marker_is_named(text, "DrawFrame") || marker_is_named(text, "DrawFrames");
}
