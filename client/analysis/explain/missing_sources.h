// The notes on what a recording lacks, and on what would record it.
#pragma once

#include "client/analysis/explain/explain.h"

// Those that were recorded.
source_set explanation_sources(const struct explanation *explanation);

// Appends to the explanation's notes.
void missing_sources_note(struct explanation *explanation);
