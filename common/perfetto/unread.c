// Names what a trace holds that nothing here reads, so that an empty report does not pass for an answer.
#include "common/perfetto/decoder_parts.h"

#define UNREAD(what, is_fault)                                                          \
    {                                                                                   \
        "packet", "of " what " went unread; Perfetto's own viewer shows them", is_fault \
    }

// It is a fault where the data is likely to be what the trace was made for.
static const struct {
    uint32_t fields[4]; // of TracePacket
    struct perfetto_problem problem;
} kinds[] = {
    {{74, 75}, UNREAD("allocations that heapprofd streamed", true)},
    {{56}, UNREAD("Java heap graphs", true)},
    {{54, 135}, UNREAD("stacks that programs sampled themselves", true)},
    {{117, 118}, UNREAD("scheduling on a kernel other than Linux", true)},
    {{95}, UNREAD("Windows' events", true)},
    {{5}, UNREAD("Chrome's metadata or older events", false)},
    {{39}, UNREAD("Android's log", false)},
    {{38, 40, 77}, UNREAD("battery and power readings", false)},
    {{52, 53, 57}, UNREAD("the GPU's counters and stages", false)},
    {{68}, UNREAD("memory maps", false)},
    {{84}, UNREAD("statsd's atoms", false)},
    {{88, 92}, UNREAD("network traffic", false)},
    {{93, 94, 112}, UNREAD("Winscope's data", false)},
};

void perfetto_count_unread(struct perfetto_decoder *decoder, uint32_t field)
{
    for (size_t i = 0; field && i < COUNT_OF(kinds); i++)
        for (size_t n = 0; n < COUNT_OF(kinds[i].fields); n++)
            perfetto_count(decoder, &kinds[i].problem, kinds[i].fields[n] == field);
}
