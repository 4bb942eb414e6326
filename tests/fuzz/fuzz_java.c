// What names Java's and other runtimes' code. The first byte says which of these the rest is.
#include <elf.h>
#include <time.h>
#include <unistd.h>

#include "client/load/naming/proguard.h"
#include "client/model/java.h"
#include "common/base/io.h"
#include "common/symbols/jit_map.h"
#include "common/symbols/r8_marker.h"
#include "daemon/recorder/code/art/jit_names.h"
#include "daemon/recorder/code/art/open_dex_files.h"
#include "tests/fuzz/harness.h"

enum {
    ADDRESSES = 64,
    STEP = 24,
};

// The process's memory begins at address 0.
static bool read_memory(void *memory, uint64_t address, void *bytes, size_t size)
{
    struct bytes part = bytes_part(*(struct bytes *)memory, address, size);
    bytes_read(&part, bytes, size);
    return part.next;
}

// A list that is always being changed is waited for, which would only slow the fuzzer.
WRAP(nanosleep);
int __wrap_nanosleep(const struct timespec *time, struct timespec *left)
{
    (void)time, (void)left;
    return 0;
}

static void name_methods(struct dex_file *dex)
{
    for (uint64_t i = 0; dex && i < ADDRESSES; i++)
        touch(dex_file_find(dex, i * STEP).name);
    struct r8_map_id id;
    if (dex && r8_marker_read(dex, &id))
        touch(id.text);
    dex_file_close(dex);
}

static void fuzz_dex(struct bytes input)
{
    struct error error;
    struct memory_reader memory = {read_memory, &input};
    struct dex_place place;
    name_methods(dex_file_open(input.next, input.left, 0, "file", &error));
    name_methods(dex_file_open_strings(input.next, input.left));
    if (dex_locate(&memory, 0, &place))
        name_methods(dex_file_copy(&memory, &place, "memory", &error));
}

// Each piece is the process's memory at one reading, with the list's descriptor first.
static void fuzz_art_lists(struct bytes input)
{
    static const unsigned machines[] = {EM_X86_64, EM_AARCH64, EM_ARM, EM_386};
    struct bytes state;
    struct memory_reader memory = {read_memory, &state};
    struct art_descriptor descriptor = {&memory, 0, machines[next_byte(&input) % COUNT_OF(machines)]};
    struct jit_methods *methods = jit_methods_new(descriptor);
    struct open_dex_files *files = open_dex_files_new(descriptor);
    struct jit_names names = {.names = method_names_new()};
    while (input.left) {
        state = next_piece(&input);
        jit_methods_refresh(methods);
        open_dex_files_refresh(files);
        for (uint64_t address = 0; address < ADDRESSES * STEP; address += STEP) {
            struct jit_method *method = jit_methods_find(methods, address, address);
            open_dex_files_find(files, address, address);
            if (!method || !jit_methods_is_intact(methods, method))
                continue;
            REQUIRE(address - method->start < method->size);
            touch(method->name);
            jit_method_rule(method, address);
            touch(method_names_find(names.names, jit_names_alias(&names, methods, method, address)).name);
        }
    }
    jit_names_free(&names);
    method_names_free(names.names);
    open_dex_files_free(files);
    jit_methods_free(methods);
}

// Each piece is added to the file, or with the mark replaces it.
static void fuzz_perf_map(struct bytes input)
{
    struct jit_map *map = jit_map_new();
    FILE *file = must_allocate(fdopen(file_of((struct bytes){0}), "r"));
    uint64_t now = 0;
    for (off_t size = 0; input.left; now += UINT32_MAX) {
        struct bytes piece = next_piece(&input);
        size = next_byte(&piece) == '!' ? 0 : size;
        REQUIRE(ftruncate(fileno(file), size) == 0);
        size += pwrite(fileno(file), piece.next, piece.left, size);
        jit_map_update(map, file, (struct jit_reading){size, now, now + 2, now + 1, !input.left});
        for (uint64_t address = 0; address < ADDRESSES * STEP; address += STEP) {
            jit_site site = jit_map_site(map, address, now + address / STEP % 4 - 1);
            REQUIRE(jit_map_address(map, site) == address);
            struct jit_candidates found = {0};
            jit_map_name_site(map, site, &found);
            jit_map_name_address(map, address, &found);
            free(jit_candidates_join(&found));
        }
    }
    fclose(file);
    jit_map_free(map);
}

// The file, then names to restore.
static void fuzz_proguard(struct bytes input)
{
    struct proguard *proguard = proguard_new();
    struct error error;
    int fd = file_of(next_piece(&input));
    free(proguard_read_id(path_of(fd).text, &(bool){false}));
    proguard_add(proguard, path_of(fd).text, &error);
    while (input.left) {
        char *name = text_of(next_piece(&input));
        free(proguard_restore(proguard, name, ""));
        free(java_bare_name(name));
        free(name);
    }
    proguard_free(proguard);
    close(fd);
}

void fuzz(struct bytes input)
{
    static void (*const parsers[])(struct bytes) = {fuzz_dex, fuzz_art_lists, fuzz_perf_map, fuzz_proguard};
    uint8_t choice = next_byte(&input);
    parsers[choice % COUNT_OF(parsers)](input);
}
