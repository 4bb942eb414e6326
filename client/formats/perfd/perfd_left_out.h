// The sources that a recording's session left out.
#pragma once

#include "client/load/builder.h"

void perfd_left_out_read(struct builder *builder, const Perfd__Session *session);

// Recordings of 0.2.2 and before, and those that have lost their opening, have only notes such as "binder and
// markers were left out: ...". This is the one place that reads them.
void perfd_left_out_migrate(struct builder *builder, const char *note);
