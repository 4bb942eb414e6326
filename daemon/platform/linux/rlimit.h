// Resource limits.
#pragma once

#include <sys/resource.h>

// Failure only makes the limit likelier to be met, and that is reported when it is.
static inline void limit_raise_to_hard(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
