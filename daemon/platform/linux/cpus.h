// The machine's CPUs. Their numbers may have gaps, and any may be offline.
#pragma once

#include <stdbool.h>

#include "common/base/vec.h"

typedef VEC(int) cpu_list;

// Every CPU that is fitted, online or not. The caller frees the list.
cpu_list cpus_present(void);

// Whether a cpufreq driver runs any of them. Most virtual machines have none.
bool cpus_have_frequencies(void);
