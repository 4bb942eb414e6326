#include "common/symbols/art_descriptor.h"

#include <elf.h>
#include <string.h>

#include "common/base/text.h"

enum {
    // Android 9 has an entry for each method, and 64 MB of code at most.
    MAX_ENTRIES = 1 << 18,
    MAX_HEAD_SIZE = 56,
    MAX_ENTRY_SIZE = 48,
    // What Android adds to the descriptor, from the end of GDB's part.
    MAGIC_SIZE = 8,
    SEQLOCK_OFFSET = 20,
    ANDROID_FIELDS_SIZE = 24,
};

struct head {
    unsigned version; // of Android's additions: 0 for none, 1, or 2 where each entry has a seqlock too
    uint64_t first;
    uint32_t seqlock;
};

bool art_is_library(const char *name)
{
    return text_starts_with(name, "libart.so") || text_starts_with(name, "libartd.so");
}

size_t art_word_size(const struct art_descriptor *descriptor)
{
    return descriptor->elf_machine == EM_ARM || descriptor->elf_machine == EM_386 ? 4 : 8;
}

// Every Android device is little-endian.
static uint64_t number_at(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;
    while (size-- > 0)
        number = number << 8 | bytes[size];
    return number;
}

static enum art_result read_head(const struct art_descriptor *descriptor, struct head *head)
{
    uint8_t bytes[MAX_HEAD_SIZE];
    size_t word = art_word_size(descriptor), gdb_size = 2 * sizeof(uint32_t) + 2 * word;
    bool is_long =
        memory_read(descriptor->memory, descriptor->address, bytes, gdb_size + ANDROID_FIELDS_SIZE);
    if (!is_long && !memory_read(descriptor->memory, descriptor->address, bytes, gdb_size))
        return ART_UNREADABLE;
    if (number_at(bytes, sizeof(uint32_t)) != 1)
        return ART_MALFORMED;

    *head = (struct head){.first = memory_untagged(number_at(bytes + gdb_size - word, word))};
    const uint8_t *added = bytes + gdb_size;
    if (!is_long || memcmp(added, "Android", MAGIC_SIZE - 1) != 0)
        return ART_READ;
    head->version = added[MAGIC_SIZE - 1] - '0';
    head->seqlock = number_at(added + SEQLOCK_OFFSET, sizeof(uint32_t));
    return head->version == 1 || head->version == 2 ? ART_READ : ART_MALFORMED;
}

// An entry is next, previous, symfile, a 64-bit size, a 64-bit time and a 32-bit seqlock.
static enum art_result read_entry(const struct art_descriptor *descriptor, unsigned version,
                                  struct art_entry *entry, uint64_t *next)
{
    uint8_t bytes[MAX_ENTRY_SIZE] = {0};
    size_t word = art_word_size(descriptor), size = descriptor->elf_machine == EM_ARM ? 16 : 3 * word;
    size_t time = size + sizeof(uint64_t), seqlock = time + sizeof(uint64_t);
    size_t end = version == 0 ? time : version == 1 ? seqlock : seqlock + sizeof(uint32_t);
    if (!memory_read(descriptor->memory, entry->address, bytes, end))
        return ART_MALFORMED;
    *next = memory_untagged(number_at(bytes, word));
    entry->symfile = memory_untagged(number_at(bytes + 2 * word, word));
    entry->size = number_at(bytes + size, sizeof(uint64_t));
    entry->registered_ns = number_at(bytes + time, sizeof(uint64_t));
    return bytes[seqlock] & 1 ? ART_BUSY : ART_READ;
}

static enum art_result read_entries(const struct art_descriptor *descriptor, const struct head *head,
                                    struct art_list *list)
{
    bool from_zygote = false;
    uint64_t next = head->first, checkpoint = 0;
    for (size_t count = 1; next; count++) {
        if (next == checkpoint || count > MAX_ENTRIES)
            return ART_MALFORMED;
        // A checkpoint that moves ever more rarely finds a loop within a few turns of it.
        if ((count & (count - 1)) == 0)
            checkpoint = next;
        struct art_entry entry = {.address = next, .from_zygote = from_zygote};
        enum art_result result = read_entry(descriptor, head->version, &entry, &next);
        if (result != ART_READ)
            return result;
        // Two empty entries lie between an app's part and the zygote's.
        if (entry.size == 0)
            from_zygote = head->version == 2;
        else
            VEC_PUSH(&list->entries, entry);
    }
    return ART_READ;
}

enum art_result art_list_read(const struct art_descriptor *descriptor, struct art_list *list)
{
    struct head before, after;
    list->entries.count = 0;
    enum art_result result = read_head(descriptor, &before);
    if (result != ART_READ)
        return result;
    if (before.seqlock & 1)
        return ART_BUSY;
    list->has_times = before.version > 0;
    list->version = before.version;
    list->seqlock = before.seqlock;

    enum art_result entries = read_entries(descriptor, &before, list);
    result = read_head(descriptor, &after);
    return result != ART_READ ? result : after.seqlock != before.seqlock ? ART_BUSY : entries;
}

bool art_list_is_current(const struct art_descriptor *descriptor, const struct art_list *list)
{
    struct head head;
    return list->has_times && read_head(descriptor, &head) == ART_READ && head.version &&
           head.seqlock == list->seqlock;
}
