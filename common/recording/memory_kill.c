#include "common/recording/memory_kill.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

// "lmk,PID,REASON,OOM_SCORE_ADJ", and more. Some releases write a slice, and later ones an instant.
static bool read_description(const char *text, long long *pid, long long *score)
{
    if (!text_starts_with(text, "lmk,"))
        return false;
    long long reason, *fields[] = {pid, &reason, score};
    text += strlen("lmk");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char *end;
        if (*text++ != ',')
            return false;
        *fields[i] = strtoll(text, &end, 10);
        if (end == text)
            return false;
        text = end;
    }
    return true;
}

bool memory_kill_read(const struct trace_event *event, struct trace_event *kill)
{
    if (event->kind == TRACE_KIND(KILLED_FOR_MEMORY)) {
        *kill = *event;
        return true;
    }
    long long pid = 0, score = 0;
    bool is_described = (event->kind == TRACE_KIND(SLICE_BEGIN) || event->kind == TRACE_KIND(INSTANT)) &&
                        event->name && read_description(event->name, &pid, &score);
    // The oldest releases set a counter to the pid, and then back to 0.
    if (!is_described)
        pid =
            event->kind == TRACE_KIND(COUNTER) && event->name && strcmp(event->name, "kill_one_process") == 0
                ? event->marker.number
                : 0;
    if (pid <= 0 || pid > INT32_MAX)
        return false;
    *kill = (struct trace_event){event->time_ns,
                                 TRACE_KIND(KILLED_FOR_MEMORY),
                                 TRACE_NO_CPU,
                                 pid,
                                 .killed = {.oom_score_adj = score, .has_score = is_described},
                                 .killer = KILLER_LMKD};
    return true;
}

char *memory_kill_words(const char *killer, bool inferred)
{
    return xasprintf("killed by %s%s",
                     strcmp(killer, KILLER_KERNEL) == 0 ? "the kernel's OOM killer" : "the low-memory killer",
                     inferred ? " [inferred]" : "");
}
