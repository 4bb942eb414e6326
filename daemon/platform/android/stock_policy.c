#include "daemon/platform/android/stock_policy.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/environment.h"
#include "common/base/io.h"
#include "daemon/platform/android/packages.h"

#define VARIABLE "PERFD_STOCK_POLICY"
#define WITH_KERNEL "with-kernel"
#define WITHOUT_KERNEL "without-kernel"

static bool file_says(const char *path, const char *expected)
{
    char text[64];
    return io_read_text(text, sizeof text, "%s", path) && strcmp(text, expected) == 0;
}

static bool is_stock_shell(void)
{
    bool debuggable;
    struct error ignored;
    return android_is_present() && file_says("/proc/self/attr/current", "u:r:shell:s0") &&
           file_says("/sys/fs/selinux/enforce", "1") && packages_build_is_debuggable(&debuggable, &ignored) &&
           !debuggable;
}

void stock_policy_detect(bool (*refuses_kernel)(void))
{
    unsetenv(VARIABLE);
    if (is_stock_shell())
        setenv(VARIABLE, refuses_kernel() ? WITHOUT_KERNEL : WITH_KERNEL, true);
}

bool stock_policy_applies(void)
{
    return getenv(VARIABLE);
}

bool stock_policy_refuses_kernel_samples(void)
{
    const char *value = getenv(VARIABLE);
    return value && strcmp(value, WITHOUT_KERNEL) == 0;
}
