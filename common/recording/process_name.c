#include "common/recording/process_name.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define BINDER_PREFIX "binder:"

enum {
    CUT_LENGTH = 15
};

bool process_name_is_provisional(const char *name)
{
    static const char *const names[] = {"<pre-initialized>", "re-initialized>", "zygote",
                                        "zygote64",          "usap32",          "usap64"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bool process_name_is_binder_thread(const char *name)
{
    const char *rest = name + (strncasecmp(name, "hw", 2) == 0 ? 2 : 0);
    return strncasecmp(rest, BINDER_PREFIX, strlen(BINDER_PREFIX)) == 0 &&
           isdigit((unsigned char)rest[strlen(BINDER_PREFIX)]);
}

bool process_name_completes(const char *whole, const char *kernels)
{
    if (process_name_is_binder_thread(kernels))
        return *whole && !process_name_is_binder_thread(whole);
    return strlen(kernels) == CUT_LENGTH && strlen(whole) > CUT_LENGTH &&
           (text_starts_with(text_basename(whole), kernels) || text_ends_with(whole, kernels));
}
