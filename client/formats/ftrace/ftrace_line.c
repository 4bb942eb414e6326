#include "client/formats/ftrace/ftrace_line.h"

#include <string.h>

#include "common/base/clock.h"

enum {
    // A name has at most 15 bytes, so this much of a line holds all that comes before the CPU.
    MAX_TASK_WIDTH = 80,
    MAX_ID_DIGITS = 9,
    MAX_SECONDS_DIGITS = 10,
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static char *skip_spaces(char *at)
{
    while (*at == ' ')
        at++;
    return at;
}

static char *back_over_spaces(const char *start, char *end)
{
    while (end > start && end[-1] == ' ')
        end--;
    return end;
}

// Returns what follows the digits, or NULL if there are none or too many.
static char *read_digits(char *at, size_t most, uint64_t *number)
{
    const char *start = at;
    for (*number = 0; is_digit(*at); at++)
        *number = *number * 10 + (*at - '0');
    return at > start && (size_t)(at - start) <= most ? at : NULL;
}

// "41287.854747:". Returns what follows.
static char *read_time(char *at, uint64_t *time_ns)
{
    uint64_t seconds;
    at = read_digits(at, MAX_SECONDS_DIGITS, &seconds);
    if (!at || *at++ != '.')
        return NULL;
    *time_ns = seconds * NS_PER_SECOND;
    for (uint64_t unit_ns = NS_PER_SECOND / 10; is_digit(*at); unit_ns /= 10)
        *time_ns += unit_ns * (*at++ - '0');
    return *at == ':' ? at + 1 : NULL;
}

// From "[004]" to the event's name. Returns where that name ends.
static char *read_context(char *bracket, struct ftrace_line *line)
{
    uint64_t cpu;
    char *at = read_digits(bracket + 1, MAX_ID_DIGITS, &cpu);
    if (!at || *at != ']')
        return NULL;
    line->cpu = cpu;
    char *flags = skip_spaces(at + 1);
    line->in_interrupt = false;
    if (!(at = read_time(flags, &line->time_ns))) {
        at = strchrnul(flags, ' ');
        line->in_interrupt = at - flags > 2 && flags[2] != '.';
        if (!(at = read_time(skip_spaces(at), &line->time_ns)))
            return NULL;
    }
    line->event = at = skip_spaces(at);
    return strchrnul(at, ':');
}

// "name-tid" and "(pid)", read backwards from `end`. Returns where the name ends.
static char *read_task(char *start, char *end, struct ftrace_line *line)
{
    uint64_t pid = 0, tid;
    end = back_over_spaces(start, end);
    if (end > start && end[-1] == ')') {
        while (end > start && *end != '(')
            end--;
        if (!read_digits(skip_spaces(end + 1), MAX_ID_DIGITS, &pid))
            pid = 0;
        end = back_over_spaces(start, end);
    }
    while (end > start && is_digit(end[-1]))
        end--;
    if (end == start || end[-1] != '-' || !read_digits(end, MAX_ID_DIGITS, &tid))
        return NULL;
    line->tid = tid;
    line->pid = pid;
    return end - 1;
}

bool ftrace_line_parse(char *text, struct ftrace_line *line)
{
    char *start = skip_spaces(text);
    for (char *bracket = start; (bracket = strchr(bracket, '[')) && bracket - start < MAX_TASK_WIDTH;
         bracket++) {
        char *event_end = read_context(bracket, line);
        char *name_end = event_end ? read_task(start, bracket, line) : NULL;
        if (!name_end)
            continue;
        line->fields = *event_end ? skip_spaces(event_end + 1) : event_end;
        *name_end = *event_end = '\0';
        line->name = strcmp(start, "<...>") == 0 ? "" : start;
        return true;
    }
    return false;
}
