#include "daemon/platform/linux/message_buffer.h"

#include "common/base/memory.h"

enum {
    MALLOC_OVERHEAD = 32
};

static void *allocate_and_count(void *total, size_t size)
{
    *(size_t *)total += size + MALLOC_OVERHEAD;
    return xmalloc(size);
}

static void release(void *total, void *memory)
{
    (void)total;
    free(memory);
}

bool message_buffer_take(struct evbuffer *input, const ProtobufCMessageDescriptor *type, size_t max_size,
                         void **message, size_t *memory, struct error *error)
{
    *message = NULL;
    uint8_t prefix[MESSAGE_PREFIX_SIZE];
    if (evbuffer_copyout(input, prefix, sizeof prefix) < (ssize_t)sizeof prefix)
        return true;
    size_t size = message_length(prefix), total = 0;
    if (size > max_size)
        return FAIL(error, ERROR_LIMIT, "a message of %zu bytes is over the limit of %zu", size, max_size);
    if (evbuffer_get_length(input) < sizeof prefix + size)
        return true;

    const uint8_t *bytes = must_allocate(evbuffer_pullup(input, sizeof prefix + size));
    ProtobufCAllocator counting = {allocate_and_count, release, &total};
    *message = protobuf_c_message_unpack(type, &counting, size, bytes + sizeof prefix);
    evbuffer_drain(input, sizeof prefix + size);
    if (memory)
        *memory = total;
    return *message ||
           FAIL(error, ERROR_BAD_MESSAGE, "a message of %zu bytes is not a valid %s", size, type->name);
}

void message_buffer_put(struct evbuffer *output, const ProtobufCMessage *message)
{
    ProtobufCBinaryData packed = message_pack_prefixed(message);
    evbuffer_add(output, packed.data, packed.len);
    free(packed.data);
}
