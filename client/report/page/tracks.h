// The page's timeline. It has all of the selected threads, and of those that served their calls; of other
// threads, only when they were on a CPU.
#pragma once

#include "client/model/frames.h"
#include "client/report/page/bundle.h"

void page_add_tracks(struct bundle *bundle, const struct profile *profile, const struct frame_set *frames);

// Frequencies, temperatures, and the counters of the processes whose ids are keys of `pids`.
void page_add_series(struct bundle *bundle, const struct profile *profile, const struct map *pids);
