#include "client/commands/report_input.h"

#include "client/commands/input.h"
#include "client/formats/input_format.h"
#include "common/base/io.h"

const struct flag selection_flags[] = {
    {"event", 'e', "EVENT", "only this one of the recorded events"},
    {"pid", 'p', "PID,...", "only these processes"},
    {"tid", 't', "TID,...", "only these threads"},
    {"thread", 0, "NAME", "only threads with this name; may be repeated"},
    {"function", 0, "NAME", "only samples with this function on their stack; may be repeated"},
    {"from", 0, "TIME", "only from this long after the recording's start, such as 1.5s"},
    {"to", 0, "TIME", "only until this long after the recording's start"},
    {0},
};

static bool parse_filter(const struct invocation *invocation, struct filter *filter, struct error *error)
{
    // Not split at commas, which names may hold.
    size_t cursor = 0;
    for (const char *name; (name = flag_next(invocation, "thread", &cursor));)
        VEC_PUSH(&filter->threads, name);
    cursor = 0;
    for (const char *name; (name = flag_next(invocation, "function", &cursor));)
        VEC_PUSH(&filter->functions, name);

    return flag_ids(invocation, "pid", &filter->pids, error) &&
           flag_ids(invocation, "tid", &filter->tids, error) &&
           flag_duration(invocation, "from", &filter->from_ns, error) &&
           flag_duration(invocation, "to", &filter->to_ns, error) &&
           (!flag_given(invocation, "to") || filter->to_ns > filter->from_ns ||
            FAIL(error, ERROR_USAGE, "--to must be later than %s", filter->from_ns ? "--from" : "0"));
}

struct profile *report_input_load(const struct invocation *invocation, uint32_t *event, struct error *error)
{
    struct filter filter = {0};
    const char *name;
    int fd = parse_filter(invocation, &filter, error) ? input_open(invocation, &name, error) : -1;
    struct profile *profile = fd < 0 ? NULL : input_format_load(fd, name, &filter, error);
    io_close(&fd);
    filter_free(&filter);

    if (profile && !profile_find_event(profile, flag_value(invocation, "event"), event, error)) {
        profile_free(profile);
        return NULL;
    }
    return profile;
}
