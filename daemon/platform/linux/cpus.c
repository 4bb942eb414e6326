#include "daemon/platform/linux/cpus.h"

#include <ctype.h>
#include <unistd.h>

#include "common/base/io.h"
#include "daemon/platform/linux/sysfs.h"

// The largest NR_CPUS of any kernel.
enum {
    MAX_CPUS = 8192
};

cpu_list cpus_present(void)
{
    cpu_list cpus = {0};
    char text[1024]; // such as 0-3,6
    if (!io_read_text(text, sizeof text, "/sys/devices/system/cpu/present"))
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
            VEC_PUSH(&cpus, cpu);

    for (char *cursor = text; isdigit((unsigned char)*cursor); cursor += *cursor == ',') {
        long first = strtol(cursor, &cursor, 10),
             last = *cursor == '-' ? strtol(cursor + 1, &cursor, 10) : first;
        for (long cpu = first; cpu <= MIN(last, MAX_CPUS - 1); cpu++)
            VEC_PUSH(&cpus, cpu);
    }
    return cpus;
}

bool cpus_have_frequencies(void)
{
    return access(CPUFREQ_FOLDER "/policy0", F_OK) == 0;
}
