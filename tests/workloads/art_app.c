// What a real ART 10 cannot be made to do, on Debian's build of ART 11's libart.so. The descriptors are that
// library's own, its code keeps the list of dex files, and "interpreted" methods run under its interpreter's
// entry, with its rule for the dex pc. Only the JIT is played here.
//
//     art_app steady FILE OFFSET PC       the zygote's code and an app's; FILE has a dex file at OFFSET
//     art_app reload FILE PC FILE PC      puts one dex file after the other at one address
//     art_app loop|garbage FILE OFFSET PC damages the JIT's list, or one of its entries
//
// A method with the number N in its name calls work_N and nothing else, so a wrong name shows.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "art_jit.h"
#include "work.h"

enum {
    SLOT_SIZE = 32,
    DEX_ROOM = 1 << 16,
};

typedef void callee(void);

#define WORK(number)                         \
    FUNCTION static void work_##number(void) \
    {                                        \
        SPIN(50000 + (number))               \
    }
WORK(0)
WORK(1)
WORK(2)
static callee *const works[] = {work_0, work_1};

// The start of art::DexFile.
struct dex_file {
    void *virtual_functions;
    const uint8_t *begin;
    size_t size;
};

static struct jit_descriptor *jit;
static void (*interpret)(void *context, callee *body, const void *dex_pc);
static void (*open_dex)(void *thread, const struct dex_file *file);
static void (*close_dex)(void *thread, const struct dex_file *file);
static uint8_t *code;

static void load_art(void)
{
    void *art = dlopen("libart.so.0", RTLD_LAZY);
    if (!art) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    jit = dlsym(art, "__jit_debug_descriptor");
    open_dex = dlsym(art, "_ZN3art24AddNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE");
    close_dex = dlsym(art, "_ZN3art27RemoveNativeDebugInfoForDexEPNS_6ThreadEPKNS_7DexFileE");
    // ExecuteSwitchImplAsm is not exported. It is further on in the same segment.
    static const uint8_t entry[] = {0x53, 0x48, 0x89, 0xd3, 0xff, 0xd6, 0x5b, 0xc3};
    const uint8_t *place = (const void *)open_dex;
    while (memcmp(place, entry, sizeof entry) != 0)
        place++;
    interpret = (void *)place;

    int cache = memfd_create("jit-cache", 0);
    if (ftruncate(cache, 4096) < 0)
        exit(1);
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED, cache, 0);
}

// Frames differ in size, so that another method's unwind rule shows too.
static struct method compile(int slot, const char *name, int number, callee *target)
{
    uint8_t frame = 8 + 16 * number;
    uint8_t bytes[] = {0x48, 0x83, 0xec, frame, 0x48, 0xb8, [14] = 0xff, 0xd0, 0x48, 0x83, 0xc4, frame, 0xc3};
    memcpy(bytes + 6, &target, sizeof target);
    struct method method = {(uintptr_t)memcpy(code + slot * SLOT_SIZE, bytes, sizeof bytes), sizeof bytes,
                            frame, ""};
    snprintf(method.name, sizeof method.name, "%s%d", name, number);
    return method;
}

FUNCTION static void call(const struct method *method)
{
    ((callee *)method->address)();
    KEEP_FRAME();
}

static const uint8_t *map_dex(char **arguments)
{
    uint8_t *file = mmap(NULL, DEX_ROOM, PROT_READ, MAP_PRIVATE, open(arguments[0], O_RDONLY), 0);
    open_dex(NULL, &(struct dex_file){NULL, file + atoi(arguments[1]), DEX_ROOM});
    return file + atoi(arguments[1]);
}

static void steady(char **arguments)
{
    const uint8_t *dex = map_dex(arguments);
    struct method zygote = compile(0, "android.os.Zygote.early", 0, work_0);
    publish(jit, &zygote, 1, true);
    publish(jit, NULL, 0, false);
    publish(jit, NULL, 0, false);
    struct method inner = compile(1, "app.Packed.inner", 1, work_1);
    struct method packed[] = {inner, compile(2, "app.Packed.outer", 1, (callee *)inner.address)};
    publish(jit, packed, 2, true);

    FOR_CPU_SECONDS(0.5)
    {
        call(&zygote);
        interpret(NULL, (callee *)packed[1].address, dex + atoi(arguments[2]));
    }
}

static void reload(char **arguments)
{
    uint8_t *room = mmap(NULL, DEX_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int turn = 0;
    FOR_CPU_SECONDS(0.8)
    {
        int which = turn++ % 2, fd = open(arguments[2 * which], O_RDONLY);
        struct dex_file file = {NULL, room, read(fd, room, DEX_ROOM)};
        close(fd);
        open_dex(NULL, &file);
        FOR_CPU_SECONDS(turn % 5 ? 0.002 : 0.08)
        interpret(NULL, works[which], room + atoi(arguments[2 * which + 1]));
        close_dex(NULL, &file);
    }
}

static void damage(bool loop, char **arguments)
{
    const uint8_t *dex = map_dex(arguments);
    struct method methods[] = {compile(0, "app.Damaged.method", 0, work_0),
                               compile(1, "app.Whole.method", 1, work_1)};
    struct jit_entry *damaged = publish(jit, &methods[0], 1, false);
    publish(jit, &methods[1], 1, false);
    if (loop)
        damaged->next = damaged;
    else
        damaged->size /= 2;
    FOR_CPU_SECONDS(0.4)
    {
        call(&methods[0]);
        call(&methods[1]);
        interpret(NULL, work_2, dex + atoi(arguments[2]));
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    load_art();
    if (strcmp(argv[1], "steady") == 0)
        steady(argv + 2);
    else if (strcmp(argv[1], "reload") == 0)
        reload(argv + 2);
    else
        damage(strcmp(argv[1], "loop") == 0, argv + 2);
    // As an app does, it stays for the last samples to be looked at.
    usleep(300000);
    _exit(0);
}
