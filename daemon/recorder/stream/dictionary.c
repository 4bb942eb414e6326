#include "daemon/recorder/stream/dictionary.h"

#include "common/base/message.h"
#include "common/base/text.h"

enum {
    MAX_STACKS = 300000,
    // Each holds a descriptor and its tables, also after its last process has gone.
    MAX_LIBRARIES = 4096,

    CALLER_BITS = 19,
    LIBRARY_BITS = 13,
    ADDRESS_BITS = 31,
};

static uint32_t library_number(struct dictionary *dictionary, struct batch *batch, struct binary *binary)
{
    uint32_t number = map_get(&dictionary->library_numbers, (uintptr_t)binary);
    if (!number) {
        VEC_PUSH(&dictionary->libraries, (struct dictionary_library){.binary = binary_hold(binary)});
        VEC_PUSH(&batch->libraries, binary_hold(binary));
        number = dictionary->libraries.count;
        map_put(&dictionary->library_numbers, (uintptr_t)binary, number);
    }
    return number;
}

static uint32_t frame_number(struct dictionary *dictionary, struct batch *batch, uint32_t library,
                             uint64_t address)
{
    struct map *frames = &dictionary->libraries.items[library - 1].frames;
    uint32_t number = map_get(frames, address);
    if (!number) {
        map_put(frames, address, number = ++dictionary->frame_count);
        VEC_PUSH(&batch->frames, (struct new_frame){library, address});
    }
    return number;
}

static size_t count_shared(const struct dictionary *dictionary, const struct frame *frames, size_t count)
{
    size_t shared = 0;
    for (; shared < MIN(count, dictionary->recent.count); shared++) {
        const struct frame *frame = &frames[count - 1 - shared],
                           *recent = &dictionary->recent.items[shared].frame;
        if (frame->address != recent->address || frame->binary != recent->binary)
            break;
    }
    return shared;
}

// Most stacks are keyed by their last frame's library and address, so that a known one is found without a
// look-up of that frame. Returns 0 if those do not fit, as is usual outside ELF files. The top bit
// keeps these keys apart from the others.
static uint64_t direct_key(uint64_t caller, uint64_t library, const struct frame *frame)
{
    if (caller >> CALLER_BITS || library >> LIBRARY_BITS || frame->address >> ADDRESS_BITS ||
        frame->binary->kind != PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF)
        return 0;
    return ((UINT64_C(1) << CALLER_BITS | caller) << LIBRARY_BITS | library) << ADDRESS_BITS | frame->address;
}

static uint32_t stack_number(struct dictionary *dictionary, struct batch *batch, uint32_t caller,
                             uint32_t library, const struct frame *frame)
{
    uint64_t key = direct_key(caller, library, frame);
    if (!key)
        key = map_pair(caller, frame_number(dictionary, batch, library, frame->address));
    bool follows = caller == dictionary->keys.count;
    uint32_t stack = follows                                 ? 0
                     : dictionary->keys.items[caller] == key ? caller + 1
                                                             : map_get(&dictionary->stacks, key);
    if (stack)
        return stack;
    VEC_PUSH(&dictionary->keys, key);
    stack = dictionary->keys.count;
    if (!follows)
        map_put(&dictionary->stacks, key, stack);
    uint32_t number = frame_number(dictionary, batch, library, frame->address);
    VEC_PUSH(&batch->caller_distances, stack - caller);
    VEC_PUSH(&batch->stack_frames, number);
    return stack;
}

uint32_t dictionary_stack(struct dictionary *dictionary, struct batch *batch, const struct frame *frames,
                          size_t count)
{
    size_t shared = dictionary->recent.count = count_shared(dictionary, frames, count);
    uint32_t stack = shared ? dictionary->recent.items[shared - 1].stack : 0, library = 0;
    for (size_t i = count - shared; i-- > 0;) {
        if (!library || frames[i].binary != frames[i + 1].binary)
            library = library_number(dictionary, batch, frames[i].binary);
        stack = stack_number(dictionary, batch, stack, library, &frames[i]);
        VEC_PUSH(&dictionary->recent, (struct numbered_frame){frames[i], stack});
    }
    return stack;
}

uint32_t dictionary_thread(struct dictionary *dictionary, struct batch *batch, struct thread *thread)
{
    if (thread->entry && thread->entry_segment == batch->header.segment)
        return thread->entry;

    Perfd__Thread entry = PERFD__THREAD__INIT;
    entry.pid = MAX(thread->process->pid, 0);
    entry.tid = MAX(thread->tid, 0);
    entry.name = thread->name;
    entry.process_name = thread->process->name;
    entry.born_ns = thread->born_ns;
    Perfd__Thread *copy = message_copy(&entry.base);
    // The kernel cuts names at 15 bytes, wherever that falls.
    text_repair_utf8(copy->name);
    text_repair_utf8(copy->process_name);
    VEC_PUSH(&batch->threads, copy);

    thread->entry_segment = batch->header.segment;
    return thread->entry = ++dictionary->thread_count;
}

bool dictionary_is_full(const struct dictionary *dictionary)
{
    return dictionary->keys.count >= MAX_STACKS || dictionary->libraries.count >= MAX_LIBRARIES;
}

void dictionary_clear(struct dictionary *dictionary)
{
    VEC_EACH (library, &dictionary->libraries) {
        unwind_table_trim(library->binary->table, library->frames.count);
        binary_release(library->binary);
        map_free(&library->frames);
    }
    VEC_FREE(&dictionary->libraries);
    map_free(&dictionary->library_numbers);
    VEC_FREE(&dictionary->keys);
    map_free(&dictionary->stacks);
    VEC_FREE(&dictionary->recent);
    *dictionary = (struct dictionary){0};
}
