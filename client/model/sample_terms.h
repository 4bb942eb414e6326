// A sample in the words and figures that exports and queries give.
#pragma once

#include "client/model/profile.h"
#include "client/text/columns.h"

// Of a size_t, which is a row of the samples, with the profile as the context.
table_columns sample_columns;
