#include "client/model/core_classes.h"

enum {
    // Cores of one design can differ by a step or two of frequency.
    ALIKE_PERCENT = 96,
    MOST_CLUSTERS = 4, // of a phone
};

static bool are_alike(uint64_t slower_khz, uint64_t faster_khz)
{
    return slower_khz * 100 >= faster_khz * ALIKE_PERCENT;
}

static bool class_by_hardware(const struct timeline *timeline, uint8_t *classes)
{
    uint32_t slowest = UINT32_MAX, fastest = 0;
    VEC_EACH (cpu, &timeline->cpus) {
        slowest = MIN(slowest, cpu->highest_khz);
        fastest = MAX(fastest, cpu->highest_khz);
    }
    for (size_t i = 0; slowest && !are_alike(slowest, fastest) && i < timeline->cpus.count; i++) {
        uint32_t khz = timeline->cpus.items[i].highest_khz;
        classes[i] = are_alike(slowest, khz) ? CORE_LITTLE : are_alike(khz, fastest) ? CORE_BIG : CORE_MIDDLE;
    }
    return slowest;
}

// A big core may never reach its top speed in a trace. But phones number their clusters from the smallest.
static void class_by_order(const struct timeline *timeline, uint8_t *classes)
{
    size_t clusters = 0, count = timeline->cpus.count;
    for (size_t i = 0; i < count; i++) {
        if (!timeline->cpus.items[i].frequency.count)
            return;
        clusters += timeline->cpus.items[i].cluster == i;
    }
    for (size_t i = 0; clusters > 1 && clusters <= MOST_CLUSTERS && clusters < count && i < count; i++) {
        uint32_t cluster = timeline->cpus.items[i].cluster;
        classes[i] = !cluster                                             ? CORE_LITTLE
                     : cluster == timeline->cpus.items[count - 1].cluster ? CORE_BIG
                                                                          : CORE_MIDDLE;
    }
}

uint8_t *core_classes_find(const struct timeline *timeline)
{
    uint8_t *classes = xcalloc(timeline->cpus.count + 1, 1);
    if (!class_by_hardware(timeline, classes))
        class_by_order(timeline, classes);
    return classes;
}

const char *core_class_name(enum core_class class)
{
    static const char *const names[CORE_CLASS_COUNT] = {NULL, "little", "middle", "big"};
    return names[class];
}
