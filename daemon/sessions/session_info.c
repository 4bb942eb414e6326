#include "daemon/sessions/session_info.h"

#include <sys/random.h>

#include "common/base/message.h"
#include "daemon/platform/device.h"

// 80 random bits, in letters and digits that cannot be mistaken for each other.
static bool make_id(char id[17], struct error *error)
{
    uint8_t random[16];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL_ERRNO(error, "cannot make a session id");
    for (size_t i = 0; i < sizeof random; i++)
        id[i] = "0123456789abcdefghjkmnpqrstvwxyz"[random[i] % 32];
    id[sizeof random] = '\0';
    return true;
}

Perfd__Session *session_info_new(const Perfd__Spec *spec, struct error *error)
{
    char id[17];
    if (!make_id(id, error))
        return NULL;
    Perfd__Spec without_labels = *spec;
    without_labels.n_labels = 0;
    Perfd__Session info = PERFD__SESSION__INIT;
    info.id = id;
    info.spec = &without_labels;
    // The two kinds of entry differ only in name, and the copy goes through their bytes.
    info.labels = (Perfd__Session__LabelsEntry **)spec->labels;
    info.n_labels = spec->n_labels;
    Perfd__Session *copy = message_copy(&info.base);
    copy->device = device_describe();
    return copy;
}
