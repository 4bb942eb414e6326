// The columns that an explanation's JSON shares with queries.
#pragma once

#include "client/analysis/explain/explain.h"
#include "client/text/columns.h"

// Of a struct slow_span, a struct part and a struct finding, with the timeline as the context.
table_columns explained_span_columns, explained_part_columns, explained_finding_columns;
