#include "common/pairing/swap.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

bool swap_is_named(const char *name)
{
    static const char *const prefixes[] = {
        "eglSwapBuffers",
        "android::eglSwapBuffers",
        "vkQueuePresentKHR",
        "QueuePresentKHR",
        "vulkan::driver::QueuePresentKHR",
        "SwappyGL_swap",
        "SwappyVk_queuePresent",
        "glXSwapBuffers",
        "ANativeWindow_unlockAndPost",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (name[0] == prefixes[i][0] && text_starts_with(name, prefixes[i]))
            return true;
    return false;
}
