// `report --json`. docs/reports.md lists the fields.
#pragma once

#include "client/analysis/verdict.h"
#include "client/report/sections/section.h"

// "stacks" is the event of `tally`, which was made for `request`.
json_t *report_json(const struct profile *profile, const struct tally *tally, struct tally_request request,
                    section_set sections, const struct verdict *verdict);

// Its "stacks" alone.
json_t *report_json_stacks(const struct profile *profile, const struct tally *tally,
                           struct tally_request request);
