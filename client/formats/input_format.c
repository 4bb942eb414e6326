#include "client/formats/input_format.h"

#include <unistd.h>

// The last is also tried on what none recognises, and says what is wrong with it.
static const struct input_format *const formats[] = {
    &perf_data_format,
    &ftrace_format,
    &perfd_format,
};

struct profile *input_format_load(int fd, const char *name, const struct load_options *options,
                                  struct error *error)
{
    char head[INPUT_HEAD_BYTES];
    ssize_t size = pread(fd, head, sizeof head, 0);
    size_t i = 0;
    while (i + 1 < COUNT_OF(formats) && !(size > 0 && formats[i]->recognises(head, size)))
        i++;
    return formats[i]->load(fd, name, options, error);
}
