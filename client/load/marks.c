#include "client/load/marks.h"

#include <string.h>

#include "common/base/text.h"

enum {
    MAX_LISTED = 10
};

static bool fail_without_mark(const struct profile *profile, const char *text, uint64_t earliest_ns,
                              struct error *error)
{
    char *list = NULL;
    size_t count = 0;
    VEC_EACH (mark, &profile->timeline.instants)
        if (mark->task == NOBODY && count++ < MAX_LISTED)
            text_append(&list, "%s'%s'", list ? ", " : "; it has ", mark->name);
    error_set(error, ERROR_NOT_FOUND, "%s has no mark '%s'%s%s%s%s", profile->name, text,
              earliest_ns > 1 ? " after " : "", earliest_ns > 1 ? format_duration(earliest_ns).text : "",
              list ? list : "", count > MAX_LISTED ? " and more" : "");
    free(list);
    return false;
}

// Both times count from the recording's start.
static bool find_mark(const struct profile *profile, const char *text, uint64_t earliest_ns,
                      uint64_t *time_ns, struct error *error)
{
    VEC_EACH (mark, &profile->timeline.instants) {
        *time_ns = mark->time_ns - MIN(mark->time_ns, profile->start_ns);
        if (*time_ns >= earliest_ns && strcmp(mark->name, text) == 0)
            return true;
    }
    return fail_without_mark(profile, text, earliest_ns, error);
}

bool marks_find_range(const struct profile *profile, struct filter *filter, struct error *error)
{
    struct time_range *time = &filter->time;
    if (filter->from_mark && !find_mark(profile, filter->from_mark, 0, &time->from_ns, error))
        return false;
    if (filter->to_mark)
        return find_mark(profile, filter->to_mark, time->from_ns + 1, &time->to_ns, error);
    return !time->to_ns || time->to_ns > time->from_ns ||
           FAIL(error, ERROR_NOT_FOUND, "in %s the mark '%s' is at %s, which is after --to", profile->name,
                filter->from_mark, format_duration(time->from_ns).text);
}
