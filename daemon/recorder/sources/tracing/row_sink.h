// Where the rows that are made from the kernel's records go.
#pragma once

#include "common/recording/trace_event.h"

struct row_sink {
    void (*add)(void *context, const struct trace_event *row);
    void *context;
};
