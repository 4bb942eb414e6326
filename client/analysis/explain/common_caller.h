// A program's slow work is often many small functions under one large one, which is the one to name.
#pragma once

#include "client/analysis/explain/explain.h"

// Sets the finding's `common_caller`, if it is running time with no one function that has most of it.
void common_caller_find(const struct explanation *explanation, struct finding *finding);
