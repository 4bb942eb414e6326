#include "daemon/tracer/buffers.h"

static void close_at(struct buffers *buffers, size_t index)
{
    buffer_close(buffers->open.items[index]);
    buffers->open.items[index] = buffers->open.items[--buffers->open.count];
}

static void close_unused(struct buffers *buffers, bool instances_too)
{
    for (size_t i = buffers->open.count; i-- > 0;)
        if (!buffers->open.items[i]->sources &&
            (instances_too || buffers->open.items[i]->kind != FTRACE_IN_NEW_INSTANCE))
            close_at(buffers, i);
}

// The sessions that lost it get their events again, along with the new one.
static struct buffer *take_back(struct buffers *buffers, struct buffer **slot, struct error *error)
{
    struct buffer *lost = *slot;
    if (tracefs_differs(lost->folder, "tracing_on", "0")) {
        error_set(error, ERROR_BUSY,
                  "another tracer has taken the trace buffer; stop it, or run 'echo 0 >%s/tracing_on'",
                  lost->folder);
        error_set_remedy(error, ERROR_REMEDY_STOP_TRACER);
        return NULL;
    }
    buffer_let_go(lost);
    struct buffer *buffer = buffer_open(buffers->journal, lost->kind, SOURCE_SCHEDULER, error);
    bool whole = buffer;
    for (enum source source = 0; whole && source < SOURCE_COUNT; source++)
        whole = !(lost->sources & SOURCE_BIT(source)) || buffer_add_source(buffer, source, error);
    if (!whole) {
        buffer_close(buffer);
        return NULL;
    }
    buffer->checked_ns = lost->checked_ns;
    buffer->just_retaken = true;
    buffer_close(lost);
    return *slot = buffer;
}

static struct buffer *find_or_open(struct buffers *buffers, enum source source, struct error *error)
{
    enum ftrace_place kind;
    if (!ftrace_find_place(source, &kind, error))
        return NULL;
    VEC_EACH (slot, &buffers->open)
        if (((*slot)->sources & SOURCE_BIT(source)) ||
            ((*slot)->kind == kind && kind != FTRACE_IN_NEW_INSTANCE))
            return (*slot)->taken ? take_back(buffers, slot, error) : *slot;
    // An unused instance has the name that the new one needs.
    close_unused(buffers, true);
    struct buffer *buffer = buffer_open(buffers->journal, kind, source, error);
    if (buffer)
        VEC_PUSH(&buffers->open, buffer);
    return buffer;
}

const struct buffer *buffers_provide(struct buffers *buffers, enum source source, struct error *error)
{
    struct buffer *buffer = find_or_open(buffers, source, error);
    return buffer && ((buffer->sources & SOURCE_BIT(source)) || buffer_add_source(buffer, source, error))
               ? buffer
               : NULL;
}

void buffers_keep_only(struct buffers *buffers, source_set sources)
{
    VEC_EACH (buffer, &buffers->open)
        for (enum source source = 0; source < SOURCE_COUNT; source++)
            if ((*buffer)->sources & ~sources & SOURCE_BIT(source))
                buffer_remove_source(*buffer, source);
    close_unused(buffers, false);
}

void buffers_remove_unused(struct buffers *buffers)
{
    close_unused(buffers, true);
    if (buffers->open.count == 0)
        VEC_FREE(&buffers->open);
}
