// Devices' status in Prometheus's text format. docs/lab.md lists the metrics.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "common/base/vec.h"

struct device_metrics {
    const char *serial;
    json_t *status;             // as `status --json` prints it; NULL if its daemon did not answer
    uint64_t completed_unix_ns; // when the collector last had all its sessions; 0 if never
};

typedef VEC(struct device_metrics) device_metrics_list;

// `adb_is_up` is NULL where adb played no part.
void metrics_write(FILE *out, const device_metrics_list *devices, const bool *adb_is_up, bool has_collector);
