#include "client/model/event_terms.h"

#include <stdio.h>

struct formatted format_weight(const struct profile_event *event, uint64_t weight)
{
    if (event_counts_time(event))
        return weight ? format_duration(weight) : (struct formatted){"0"};
    if (event_counts_bytes(event))
        return format_size(weight);
    if (weight < 1000000)
        return format_count(weight);

    const char *prefix = "MGTPE";
    double scaled = (double)weight / 1e6;
    for (; scaled >= 999.5; prefix++)
        scaled /= 1000;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %c",
             scaled >= 100  ? 0
             : scaled >= 10 ? 1
                            : 2,
             scaled, *prefix);
    return result;
}
