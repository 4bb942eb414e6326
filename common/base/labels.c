#include "common/base/labels.h"

#include <string.h>

#include "common/base/memory.h"
#include "common/base/message.h"

void spec_set_label(Perfd__Spec *spec, const char *key, const char *value)
{
    size_t index = 0;
    while (index < spec->n_labels && strcmp(spec->labels[index]->key, key) != 0)
        index++;
    if (index == spec->n_labels) {
        spec->labels = xreallocarray(spec->labels, ++spec->n_labels, sizeof *spec->labels);
        perfd__spec__labels_entry__init(spec->labels[index] = NEW(Perfd__Spec__LabelsEntry));
    }
    message_set_string(&spec->labels[index]->key, key);
    message_set_string(&spec->labels[index]->value, value);
}
