#include "daemon/sessions/store/session_info.h"

#include <string.h>
#include <sys/random.h>

#include "common/base/message.h"
#include "daemon/platform/device.h"

// 80 random bits, in letters and digits that cannot be mistaken for each other.
#define ID_LETTERS "0123456789abcdefghjkmnpqrstvwxyz"

enum {
    ID_LENGTH = 16
};

static bool make_id(char id[ID_LENGTH + 1], struct error *error)
{
    uint8_t random[ID_LENGTH];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL_ERRNO(error, "cannot make a session id");
    for (size_t i = 0; i < sizeof random; i++)
        id[i] = ID_LETTERS[random[i] % strlen(ID_LETTERS)];
    id[sizeof random] = '\0';
    return true;
}

bool session_info_starts_with_id(const char *text)
{
    return strspn(text, ID_LETTERS) == ID_LENGTH;
}

Perfd__Session *session_info_new(const Perfd__Spec *spec, struct error *error)
{
    char id[ID_LENGTH + 1];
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
