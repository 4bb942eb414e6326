// When a thread had work to do, whether or not it was running.
#pragma once

#include "client/analysis/explain/explain.h"

// In order and in the selected time; some may be empty. A slow start-up is left out, since it is explained
// whole. `turns` are the thread's. If that is NULL, it is a background thread, of which only sections,
// collections and waits for locks count.
// With `is_busy`, all the time that it was awake counts, as for a main thread.
interval_list work_intervals_find(const struct explanation *explanation, uint32_t task,
                                  const turn_list *turns, bool is_busy);

// Sorts them, and merges those that touch.
void intervals_merge(interval_list *intervals);
