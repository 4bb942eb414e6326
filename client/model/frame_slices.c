#include "client/model/frame_slices.h"

#include <string.h>

#include "common/base/text.h"

int64_t slice_vsync_id(const struct slice *slice)
{
    return strtoll(slice->name + strcspn(slice->name, " "), NULL, 10);
}

int64_t do_frame_resynced_id(const struct task *task, size_t place)
{
    static const char prefix[] = "Choreographer#doFrame - resynced to ";
    const struct slice *slices = task->slices.items;
    for (size_t i = place + 1; i < task->slices.count && slices[i].depth > slices[place].depth; i++)
        if (text_starts_with(slices[i].name, prefix))
            return strtoll(slices[i].name + strlen(prefix), NULL, 10);
    return 0;
}

const char *layer_activity(const char *layer)
{
    const char *name = text_starts_with(layer, "TX - ") ? layer + strlen("TX - ") : layer;
    size_t length = strcspn(name, "/ ([");
    return length && name[length] == '/' ? name : NULL;
}

static unsigned signs_of(const struct slice *slice)
{
    static const struct {
        const char *name;
        unsigned signs;
    } names[] = {
        {"input", SIGN_PHASE | SIGN_INPUT},
        {"animation", SIGN_PHASE},
        {"insets_animation", SIGN_PHASE},
        {"traversal", SIGN_PHASE | SIGN_TRAVERSAL},
        {"commit", SIGN_PHASE},
        {"draw", SIGN_DRAW},
        {"queueBuffer", SIGN_QUEUE_BUFFER},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(slice->name, names[i].name) == 0)
            return names[i].signs;
    // Newer releases add the window's name.
    return text_starts_with(slice->name, "draw-") ? SIGN_DRAW : 0;
}

unsigned do_frame_signs(const struct task *task, size_t place)
{
    const struct slice *slices = task->slices.items;
    unsigned signs = 0;
    for (size_t i = place + 1; i < task->slices.count && slices[i].depth > slices[place].depth; i++)
        signs |= signs_of(&slices[i]);
    return signs;
}
