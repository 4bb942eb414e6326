// Reads only as much of a chunk that is far from the chosen time as the verdict and the chosen time need.
#pragma once

#include "common/recording/scanner.h"
#include "common/recording/sources.h"

// As chunk_decode, without its samples and their dictionaries. It has trace events only if it is early and
// has a counter's value among them. `sources` are its stream's, and `is_final` says that no segment of that
// follows.
Perfd__Chunk *perfd_skim(const struct scanned_chunk *chunk, source_set sources, bool is_early, bool is_final);
