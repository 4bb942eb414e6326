// Which sources a Spec asks for.
#pragma once

#include "daemon/spec/source_table.h"

struct source_request {
    source_set wanted;
    source_set required; // the others are left out, with a note, if they cannot run
};

bool spec_check_sources(const Perfd__Spec *spec, struct error *error);

// `spec` has been checked.
struct source_request spec_sources(const Perfd__Spec *spec);

// Whether a source that fails with this cannot run here, as opposed to something having gone wrong.
bool source_can_be_left_out(const struct error *error);

// The note for that. The caller frees it.
char *source_describe_left_out(source_set sources, const struct error *why);
