#include "common/pairing/swap.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/text.h"

bool swap_is_slice(const char *name)
{
    return text_starts_with(name, "eglSwapBuffers") || text_starts_with(name, "QueuePresentKHR") ||
           text_starts_with(name, "vkQueuePresentKHR");
}

unsigned swap_signs_of_function(const char *name)
{
    // clang-format off
    static const char *const swaps[] = {
        "eglSwapBuffers", "glXSwapBuffers", "QueuePresentKHR", "AcquireNextImage", "SwappyGL_swap",
        "SwappyVk_queuePresent", "ANativeWindow_unlockAndPost", "Surface::queueBuffer", "Surface::dequeueBuffer",
        "7Surface11queueBuffer", "7Surface13dequeueBuffer"};
    // clang-format on
    for (size_t i = 0; i < COUNT_OF(swaps); i++)
        if (strstr(name, swaps[i]))
            return RENDER_SWAPS;
    return strcmp(name, "android_main") == 0 ? RENDER_LEADS : 0;
}
