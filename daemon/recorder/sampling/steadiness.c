#include "daemon/recorder/sampling/steadiness.h"

static bool last_run_is_steady(const struct steadiness *steadiness)
{
    return steadiness->is_live && steadiness->length >= STEADY_RUN;
}

struct look steadiness_add(struct steadiness *steadiness, uint64_t answer, struct moment moment)
{
    if (steadiness->runs && steadiness->answer == answer) {
        steadiness->length += moment.is_fresh && steadiness->length < CONSTANT_RUN;
        steadiness->is_live |=
            moment.is_exact || (moment.is_fresh && moment.number == steadiness->number + 1);
    } else {
        if (steadiness->runs && !last_run_is_steady(steadiness))
            *(steadiness->runs == 1 ? &steadiness->first_was_short : &steadiness->is_erratic) = true;
        steadiness->answer = answer;
        steadiness->runs++;
        steadiness->length = 1;
        steadiness->is_live = moment.is_exact;
    }
    steadiness->number = moment.number;
    return (struct look){steadiness->runs, .repeats = steadiness->length > 1};
}

bool steadiness_confirms(const struct steadiness *steadiness, struct look look, bool is_corroborated)
{
    if (steadiness->runs == 1)
        return steadiness->is_live && (is_corroborated || steadiness->length >= CONSTANT_RUN);
    if (steadiness->is_erratic || !look.repeats || (look.run == 1 && steadiness->first_was_short))
        return false;
    return look.run < steadiness->runs || last_run_is_steady(steadiness);
}
