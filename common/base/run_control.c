#include "common/base/run_control.h"

#include "common/base/drive_script.h"
#include "common/base/text.h"

static text_patterns starts = {"", "cold", "warm", "hot", NULL};
static text_patterns compilations = {"", "none", "profile", "full", NULL};

bool run_is_controlled(const Perfd__Spec *spec)
{
    return spec->start[0] || spec->compile[0] || spec->warm_up || spec->drive[0];
}

static bool check_drive(const Perfd__Spec *spec, struct error *error)
{
    drive_script script = {0};
    bool valid = drive_script_parse(spec->drive, &script, error);
    uint64_t ns = drive_script_ns(&script);
    drive_script_free(&script);
    return valid &&
           (!spec->duration_ns || ns < spec->duration_ns ||
            FAIL(error, ERROR_INVALID,
                 "the steps to drive take longer than the duration; without one, the run ends with them"));
}

bool run_control_check(const Perfd__Spec *spec, struct error *error)
{
    if ((spec->keep_compilation && !spec->compile[0]) || (spec->ends_with_drive && !spec->drive[0]))
        return FAIL(error, ERROR_INVALID, "keep_compilation needs compile, and ends_with_drive needs drive");
    if (!run_is_controlled(spec))
        return true;
    if (!spec->launch || spec->ring_ns)
        return FAIL(error, ERROR_INVALID, "--start, --compile, --warm-up and --drive %s",
                    spec->launch ? "are for one run, and not for a ring" : "need --launch");
    if (!text_matches_any(starts, spec->start))
        return FAIL(error, ERROR_INVALID, "--start takes cold, warm or hot, not '%.80s'", spec->start);
    if (!text_matches_any(compilations, spec->compile))
        return FAIL(error, ERROR_INVALID, "--compile takes none, profile or full, not '%.80s'",
                    spec->compile);
    if (spec->warm_up > MAX_WARM_UP)
        return FAIL(error, ERROR_INVALID, "--warm-up takes at most %d runs", MAX_WARM_UP);
    return check_drive(spec, error);
}
