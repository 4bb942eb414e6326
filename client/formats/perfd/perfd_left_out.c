#include "client/formats/perfd/perfd_left_out.h"

void perfd_left_out_read(struct builder *builder, const Perfd__Session *session)
{
    for (size_t i = 0; i < session->n_left_out; i++) {
        source_set source = source_called(session->left_out[i]->source);
        if (source)
            builder_origin(builder)->left_out[__builtin_ctz(source)] =
                builder_text(builder, session->left_out[i]->note);
    }
    for (size_t i = 0; !session->n_left_out && i < session->n_notes; i++)
        perfd_left_out_migrate(builder, session->notes[i]);
}

void perfd_left_out_migrate(struct builder *builder, const char *note)
{
    const char *end = strstr(note, " left out: "), **left_out = builder_origin(builder)->left_out;
    for (enum source source = 0; end && source < SOURCE_COUNT; source++)
        if (!left_out[source] && memmem(note, end - note, source_name(source), strlen(source_name(source))))
            left_out[source] = builder_text(builder, note);
}
