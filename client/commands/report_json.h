// `report --json`. docs/reports.md lists the fields.
#pragma once

#include "client/profile/verdict.h"

// "stacks" is the event of `tally`, which was made for `request`.
json_t *report_json(const struct profile *profile, const struct tally *tally, struct tally_request request,
                    const struct verdict *verdict);
