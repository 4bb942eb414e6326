// What the runs' own verdicts say, each thing once. Sentences that differ only in their figures are one.
#pragma once

#include "client/analysis/diff/study.h"

// The study's own notes come first. The caller frees the list.
string_list doubts_list(const struct study *study);
