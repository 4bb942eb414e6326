#include "client/inputs/frame_flags.h"

#include <string.h>

#include "client/analysis/explain/absence.h"
#include "client/text/units.h"
#include "common/base/clock.h"

const struct flag frame_flags[] = {
    {"frame-budget", 0, "TIME", "what a frame may take, such as 8.3ms (default: the vsync period)"},
    {"frame-slice", 0, "NAME", "take each slice with this name as a frame"},
    {0},
};

bool frame_flags_parse(const struct invocation *invocation, struct frame_options *options,
                       struct error *error)
{
    *options = (struct frame_options){.slice = flag_value(invocation, "frame-slice")};
    const char *budget = flag_value(invocation, "frame-budget");
    if (!flag_duration(invocation, "frame-budget", &options->budget_ns, error))
        return false;
    // "16.7" is seconds, as every bare time is, and would quietly find no slow frame.
    bool bare = budget && !budget[strspn(budget, "0123456789. ")];
    if (budget && (!options->budget_ns || (bare && options->budget_ns >= NS_PER_SECOND)))
        return FAIL(error, ERROR_USAGE,
                    "--frame-budget takes a time above 0 with its unit, such as 16.7ms, not '%s'", budget);
    return true;
}

bool frame_flags_apply(struct profile *profile, struct frame_options options, struct error *error)
{
    profile->framing = options;
    if (!options.slice || profile_drawn_frames(profile)->list.count)
        return true;
    char *cause = absence_cause(profile, SPAN_SLICE, options.slice);
    error_set(error, ERROR_NOT_FOUND, "%s has no whole slice named '%s'%s%s; %s", profile->name,
              options.slice, *profile->selection ? " " : "", profile->selection, cause);
    free(cause);
    return false;
}
