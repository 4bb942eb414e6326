// Parts and spans as people would say them. Each result is the caller's to free, and is not yet printable.
#pragma once

#include "client/analysis/explain/explain.h"
#include "client/text/units.h"

// "frame", "message", ...
const char *words_span_noun(enum span_kind kind);

// "1 frame", "9 frames".
char *words_span_count(enum span_kind kind, size_t count);

// A time as --from takes it: "1.234567s".
struct formatted words_time(const struct explanation *explanation, uint64_t time_ns);

// "the message 'onClick' at 1.234567s, tid 12".
char *words_span(const struct explanation *explanation, const struct slow_span *span);

// For a table: "onClick (inferred)".
char *words_span_name(const struct explanation *explanation, const struct slow_span *span);

// One part alone: "main thread sleeping in load (usleep)". A thread's process is named unless it is that of
// `beside`.
char *words_part(const struct explanation *explanation, const struct part *part, uint32_t beside);

// "3 frames, 120 ms".
char *words_heading(const struct explanation *explanation, const struct finding *finding);

// Where a finding was worst.
char *words_evidence(const struct explanation *explanation, const struct finding *finding);

// The part at which words_cause ends, or NULL.
const struct part *words_last_link(const struct finding *finding);

// A finding's largest cause, followed down to the last thread that it waited for.
char *words_cause(const struct explanation *explanation, const struct finding *finding);
