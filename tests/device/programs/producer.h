// A producer's side of Perfetto's protocol, with just enough protobuf, for stand-ins of one file.
#pragma once

#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    PAGES = 64,
    CHUNK_BYTES = PAGE_BYTES - 16,
};

struct message {
    size_t size;
    uint8_t bytes[PAGE_BYTES];
};

static int service, memory_fd;
static uint64_t requests, service_id, commands;
static struct message binding;

static inline void put(struct message *to, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        to->bytes[to->size++] = number | 0x80;
    to->bytes[to->size++] = number;
}

static inline struct message join(size_t count, const struct message *parts)
{
    struct message whole = {0};
    for (size_t i = 0; i < count; whole.size += parts[i++].size)
        memcpy(whole.bytes + whole.size, parts[i].bytes, parts[i].size);
    return whole;
}

#define JOIN(...) \
    join(sizeof((struct message[]){__VA_ARGS__}) / sizeof(struct message), (struct message[]){__VA_ARGS__})

static inline struct message varint(uint64_t value)
{
    struct message result = {0};
    put(&result, value);
    return result;
}

static inline struct message number(uint64_t field, uint64_t value)
{
    return JOIN(varint(field << 3), varint(value));
}

static inline struct message nested(uint64_t field, struct message inner)
{
    return JOIN(varint(field << 3 | 2), varint(inner.size), inner);
}

static inline struct message raw(const void *bytes, size_t size)
{
    struct message result = {.size = size};
    memcpy(result.bytes, bytes, size);
    return result;
}

static inline struct message text(uint64_t field, const char *value)
{
    return nested(field, raw(value, strlen(value)));
}

static inline uint64_t take(const uint8_t **next)
{
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        value |= (uint64_t)(**next & 0x7f) << shift;
        if (*(*next)++ < 0x80)
            return value;
    }
}

// The contents of a field's occurrence, which are empty if there is none.
static inline struct message find_nth(struct message in, uint64_t field, int place)
{
    for (const uint8_t *next = in.bytes; next < in.bytes + in.size;) {
        uint64_t tag = take(&next), value = take(&next), size = (tag & 7) == 2 ? value : 0;
        if (tag >> 3 == field && place-- == 0)
            return (tag & 7) == 2 ? raw(next, size) : varint(value);
        next += size;
    }
    return (struct message){0};
}

static inline struct message find(struct message in, uint64_t field)
{
    return find_nth(in, field, 0);
}

static inline uint64_t find_number(struct message in, uint64_t field)
{
    struct message found = find(in, field);
    return take(&(const uint8_t *){found.bytes});
}

static inline uint64_t send_frame(struct message body)
{
    requests++;
    struct message frame = JOIN(number(2, requests), body);
    frame = JOIN(raw(&(uint32_t){frame.size}, 4), frame);
    if (write(service, frame.bytes, frame.size) < 0)
        err(1, "write");
    return requests;
}

static inline uint64_t call(const char *name, struct message request)
{
    struct message method;
    for (int i = 0; (method = find_nth(binding, 3, i)).size; i++)
        if (strcmp((char *)find(method, 2).bytes, name) == 0)
            break;
    return send_frame(
        nested(5, JOIN(number(1, service_id), number(2, find_number(method, 1)), nested(3, request))));
}

static inline struct message receive(void)
{
    uint32_t size;
    struct message frame = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header = {.msg_iov = &(struct iovec){&size, sizeof size},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    if (recvmsg(service, &header, MSG_WAITALL) <= 0 || size > sizeof frame.bytes ||
        recv(service, frame.bytes, frame.size = size, MSG_WAITALL) <= 0)
        errx(1, "the service has gone");
    if (CMSG_FIRSTHDR(&header))
        memcpy(&memory_fd, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof memory_fd);
    return frame;
}

static inline void offer(const char *socket_path, const char *source, bool answers_stop)
{
    struct sockaddr_un address = {AF_UNIX, ""};
    strncpy(address.sun_path, socket_path, sizeof address.sun_path - 1);
    service = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(service, (struct sockaddr *)&address, sizeof address) < 0)
        err(1, "%s", socket_path);
    send_frame(nested(3, text(1, "ProducerPort")));
    binding = find(receive(), 4);
    service_id = find_number(binding, 2);
    call("InitializeConnection", text(3, source));
    commands = call("GetAsyncCommand", (struct message){0});
    call("RegisterDataSource", nested(1, JOIN(text(1, source), number(2, answers_stop))));
}

// Answers a flush. The result is empty if the frame was no command.
static inline struct message receive_command(void)
{
    struct message frame = receive();
    struct message command =
        find_number(frame, 2) == commands ? find(find(frame, 6), 3) : (struct message){0};
    if (find(command, 5).size)
        call("CommitData", number(3, find_number(find(command, 5), 2)));
    return command;
}

struct writer {
    uint32_t id, buffer, chunks, packets;
    struct message chunk;
};

// As one complete chunk, which fills a page of the shared memory.
static inline void commit(struct writer *writer)
{
    static uint32_t page;
    if (!writer->packets)
        return;
    page = (page + 1) % PAGES;
    for (uint32_t state; pread(memory_fd, &state, sizeof state, (off_t)page * PAGE_BYTES) > 0 && state & 3;)
        usleep(1000);
    const uint32_t headers[] = {1 << 28 | 3, 0, writer->chunks++, writer->packets << 16 | writer->id};
    struct message whole = JOIN(raw(headers, sizeof headers), writer->chunk);
    if (pwrite(memory_fd, whole.bytes, whole.size, (off_t)page * PAGE_BYTES) < 0)
        err(1, "the shared memory");
    call("CommitData", nested(1, JOIN(number(1, page), number(2, 0), number(3, writer->buffer))));
    writer->chunk.size = writer->packets = 0;
}

static inline void write_packet(struct writer *writer, struct message packet)
{
    if (writer->chunk.size + packet.size + 2 > CHUNK_BYTES)
        commit(writer);
    writer->chunk = JOIN(writer->chunk, varint(packet.size), packet);
    writer->packets++;
}
