// Makes a profile's events from those of a perf.data. On a processor with several kinds of core, Linux perf
// opens an event once for each kind's PMU, and each part sees only the work that ran on its cores. Such parts
// become one event.
#pragma once

#include "client/load/builder.h"
#include "common/perf_data/file.h"

// Fills `ids` with the profile's event for each of the file's. A part that `wanted` names stays apart; it may
// be NULL.
bool perf_data_add_events(const struct perf_data *data, struct builder *builder, const char *wanted,
                          id_list *ids, struct error *error);
