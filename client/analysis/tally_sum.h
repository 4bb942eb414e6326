// One event's tallies of many recordings, added up. No sample is kept, so memory grows only with the distinct
// names. Threads are told apart by name alone, and their ids are NOBODY.
#pragma once

#include "client/analysis/tally.h"

struct tally_sum;

struct tally_sum *tally_sum_new(void);

// Fails if the event is another than the first's.
bool tally_sum_add(struct tally_sum *sum, const struct profile *profile, const struct tally *tally,
                   struct error *error);

// Ends the adding. Returns NULL if there was none. `*names` is a profile without samples that the tally's ids
// are of. Both stay the sum's.
const struct tally *tally_sum_finish(struct tally_sum *sum, bool by_total, const struct profile **names);

void tally_sum_free(struct tally_sum *sum);
