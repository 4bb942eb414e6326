// `status --prometheus`: asks each daemon that should be there for its status, and starts none.
// docs/lab.md lists the metrics.
#pragma once

#include "client/text/command.h"

// A daemon or an adb server that does not answer is a metric, and no failure.
bool prometheus_write_metrics(const struct invocation *invocation, struct error *error);
