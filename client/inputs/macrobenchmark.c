#include "client/inputs/macrobenchmark.h"

#include <string.h>

#include "client/model/intern.h"
#include "client/text/layout.h"
#include "common/base/text.h"

#define ITERATION "_iter"

enum {
    FEWEST_DIGITS = 3
};

struct trace_name {
    const char *benchmark; // NULL for another file
    int length;
    uint64_t iteration;
    const char *rest; // a profiler's name after a dash, the date after an underscore, and the ending
};

static struct trace_name read_name(const char *path)
{
    struct trace_name name = {0};
    const char *base = text_basename(path);
    for (const char *at = base; (at = strstr(at, ITERATION)); at++) {
        const char *digits = at + strlen(ITERATION);
        size_t count = strspn(digits, "0123456789");
        if (at > base && count >= FEWEST_DIGITS && strchr("_-.", digits[count]))
            name = (struct trace_name){base, (int)(at - base), strtoull(digits, NULL, 10), digits + count};
    }
    return name;
}

char *macrobenchmark_name(const char *path)
{
    struct trace_name name = read_name(path);
    return xstrndup(name.benchmark ? name.benchmark : "", name.length);
}

struct iterations macrobenchmark_iterations(char *const *paths, size_t count)
{
    struct iterations found = {0};
    for (size_t i = 0; i < count; i++) {
        struct trace_name name = read_name(paths[i]);
        if (!name.benchmark)
            continue;
        if (name.iteration >= found.longest) {
            found.longest = name.iteration + 1;
            found.ended = 0;
        }
        found.begun += name.iteration == 0;
        found.ended += name.iteration + 1 == found.longest;
    }
    return found;
}

struct dated_trace {
    struct trace_name name;
    uint32_t benchmark;
    char **path;
};

static int compare_traces(const void *left, const void *right)
{
    const struct dated_trace *a = left, *b = right;
    int order = a->benchmark != b->benchmark ? COMPARE(a->benchmark, b->benchmark)
                                             : strcmp(a->name.rest, b->name.rest);
    return order ? order : COMPARE(a->name.iteration, b->name.iteration);
}

// Older releases name it as a first iteration, which then follows a later one and has no second.
static bool is_profiled(const struct dated_trace *trace, const struct dated_trace *previous,
                        const struct dated_trace *next)
{
    return !trace->name.iteration && previous && previous->benchmark == trace->benchmark &&
           (trace->name.rest[0] == '_' && previous->name.iteration) &&
           !(next && next->benchmark == trace->benchmark && next->name.iteration);
}

void macrobenchmark_drop_profiled(string_list *paths, string_list *notes)
{
    VEC(struct dated_trace) traces = {0};
    struct key_table benchmarks = {0};
    struct map measured = {0};
    VEC_EACH (path, paths) {
        struct trace_name name = read_name(*path);
        if (!name.benchmark)
            continue;
        uint32_t benchmark = key_table_intern(&benchmarks, name.benchmark, name.length);
        VEC_PUSH(&traces, (struct dated_trace){name, benchmark, path});
        if (name.rest[0] != '-')
            map_put(&measured, benchmark, true);
    }
    VEC_SORT(&traces, compare_traces);
    VEC(char **) dropped = {0};
    for (size_t i = 0; i < traces.count; i++) {
        const struct dated_trace *trace = &traces.items[i];
        if (trace->name.rest[0] == '-'
                ? map_get(&measured, trace->benchmark)
                : is_profiled(trace, i ? trace - 1 : NULL, i + 1 < traces.count ? trace + 1 : NULL))
            VEC_PUSH(&dropped, trace->path);
    }
    if (dropped.count)
        VEC_PUSH(notes,
                 xasprintf("%zu trace%s of Macrobenchmark's run under a profiler %s left out, such as %s",
                           dropped.count, plural(dropped.count), dropped.count == 1 ? "is" : "are",
                           *dropped.items[0]));
    VEC_EACH (path, &dropped) {
        free(**path);
        **path = NULL;
    }
    size_t kept = 0;
    VEC_EACH (path, paths)
        if (*path)
            paths->items[kept++] = *path;
    paths->count = kept;
    VEC_FREE(&dropped);
    VEC_FREE(&traces);
    map_free(&measured);
    key_table_free(&benchmarks);
}
