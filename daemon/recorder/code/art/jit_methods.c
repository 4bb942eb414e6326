// ART first publishes each method in an entry of its own. After every 64 it packs them into one entry for
// each 64 KB of code, with a new timestamp, and it removes a method by packing its neighbours again.
#include "daemon/recorder/code/art/jit_methods.h"

#include <string.h>

#include "common/symbols/art_stack_maps.h"
#include "common/symbols/elf_symbols.h"
#include "common/unwind/table.h"

enum {
    MAX_SYMFILE_SIZE = 4 << 20,
    MAX_HELD_BYTES = 128 << 20,
    MAX_METHODS_IN_SYMFILE = 1 << 16,
};

#define NEVER UINT64_MAX

typedef VEC(struct jit_method) method_list;

struct symfile {
    struct watch_item item;
    struct elf_image *image; // NULL if it could not be read
    Elf *elf;                // holds the names
    struct unwind_table *table;
    size_t held_bytes;
    bool is_packed;
    method_list methods; // until they are merged
};

struct jit_methods {
    struct watch watch;
    method_list methods; // in order, and apart
    size_t held_bytes;
    bool is_whole; // they are all that the last reading had
    bool has_met_damage;
};

static void read_symbols(struct symfile *symfile)
{
    // Bit 0 marks Thumb code.
    uint64_t mask = elf_image_header(symfile->image)->e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(elf_section_of_type(symfile->elf, SHT_SYMTAB, &header), NULL);
    GElf_Sym symbol;
    for (int i = 0; i < MAX_METHODS_IN_SYMFILE && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(symfile->elf, header.sh_link, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && name && symbol.st_size &&
            symbol.st_size <= MIN(UINT32_MAX, UINT64_MAX - symbol.st_value))
            VEC_PUSH(&symfile->methods, (struct jit_method){.start = symbol.st_value & mask,
                                                            .size = symbol.st_size,
                                                            .name = name,
                                                            .symfile = symfile});
    }
}

static bool read_methods(struct symfile *symfile)
{
    const char *damage;
    const struct elf_image *inner = elf_image_mini_debug_info(symfile->image, &damage);
    if (damage || elf_image_damage(symfile->image))
        return false;
    symfile->elf = elf_image_handle(inner ? inner : symfile->image);
    elf_rawfile(symfile->elf, &symfile->held_bytes);
    read_symbols(symfile);
    symfile->is_packed = symfile->methods.count > 1;
    return true;
}

static struct watch_item *read_symfile(struct watch *watch, const struct art_entry *entry)
{
    struct jit_methods *all = (struct jit_methods *)watch;
    struct symfile *symfile = NEW(struct symfile);
    if (entry->size > MAX_SYMFILE_SIZE || all->held_bytes > MAX_HELD_BYTES)
        return &symfile->item;
    struct error ignored;
    void *bytes = xmalloc(entry->size);
    if (memory_read(watch->descriptor.memory, entry->symfile, bytes, entry->size))
        symfile->image = elf_image_copy(bytes, entry->size, "ART's image", &ignored);
    free(bytes);
    if (symfile->image && !read_methods(symfile)) {
        elf_image_close(symfile->image);
        symfile->image = NULL;
    }
    symfile->held_bytes += symfile->image ? entry->size : 0;
    all->held_bytes += symfile->held_bytes;
    return &symfile->item;
}

static void free_symfile(struct watch *watch, struct watch_item *item)
{
    struct symfile *symfile = (struct symfile *)item;
    ((struct jit_methods *)watch)->held_bytes -= symfile->held_bytes;
    VEC_FREE(&symfile->methods);
    unwind_table_free(symfile->table);
    elf_end(symfile->elf);
    elf_image_close(symfile->image);
    free(symfile);
}

// The last method that starts at or before the address, or NULL.
static struct jit_method *method_before(const method_list *methods, uint64_t address)
{
    struct jit_method *found = NULL, *rest = methods->items;
    for (size_t count = methods->count; count > 0; count /= 2) {
        if (rest[count / 2].start <= address) {
            found = &rest[count / 2];
            rest = found + 1;
            count--;
        }
    }
    return found;
}

static bool is_same(const struct jit_method *a, const struct jit_method *b)
{
    return a && a->start == b->start && a->size == b->size && strcmp(a->name, b->name) == 0;
}

static int compare_methods(const void *left, const void *right)
{
    const struct jit_method *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->since_ns, b->since_ns);
}

// The methods of the new entries, in order. Returns how many were first seen in a packed entry.
static int64_t gather_fresh(struct jit_methods *all, method_list *fresh)
{
    VEC_EACH (item, &all->watch.items) {
        struct symfile *symfile = (struct symfile *)*item;
        if (!symfile->item.is_new || !symfile->item.is_listed)
            continue;
        VEC_EACH (method, &symfile->methods) {
            method->since_ns = symfile->item.entry.from_zygote ? 0 : symfile->item.entry.registered_ns;
            VEC_PUSH(fresh, *method);
        }
        VEC_FREE(&symfile->methods);
    }
    VEC_SORT(fresh, compare_methods);

    size_t kept = 0;
    int64_t born_packed = 0;
    VEC_EACH (method, fresh) {
        // In the middle of packing, a method is in two entries. The newer will stay.
        struct jit_method *previous = kept ? &fresh->items[kept - 1] : NULL;
        if (previous && is_same(previous, method)) {
            previous->name = method->name;
            previous->symfile = method->symfile;
            continue;
        }
        born_packed += method->symfile->is_packed && !method->symfile->item.entry.from_zygote &&
                       !is_same(method_before(&all->methods, method->start), method);
        fresh->items[kept++] = *method;
    }
    fresh->count = kept;
    return born_packed;
}

// With `nothing_unseen`, every method that has existed since the last reading is in one of the two.
static void date_method(struct jit_methods *all, struct jit_method *method, bool nothing_unseen)
{
    struct jit_method *old = method_before(&all->methods, method->start + method->size - 1);
    if (old && is_same(old, method)) {
        method->alias = old->alias;
        if (nothing_unseen || old->symfile->item.is_listed)
            method->since_ns = MIN(method->since_ns, old->since_ns);
        old->since_ns = NEVER;
    } else if (nothing_unseen && (!old || old->start + old->size <= method->start)) {
        method->since_ns = MIN(method->since_ns, all->watch.confirmed_ns);
    }
}

static bool is_current(const struct jit_method *method)
{
    return method->since_ns != NEVER && method->symfile->item.is_listed;
}

static void merge(method_list *methods, const method_list *fresh)
{
    method_list merged = {0};
    VEC_RESERVE(&merged, methods->count + fresh->count);
    size_t next = 0;
    VEC_EACH (old, methods) {
        for (; next < fresh->count && fresh->items[next].start < old->start; next++)
            merged.items[merged.count++] = fresh->items[next];
        if (is_current(old))
            merged.items[merged.count++] = *old;
    }
    for (; next < fresh->count; next++)
        merged.items[merged.count++] = fresh->items[next];
    free(methods->items);
    *methods = merged;
}

// A packed entry's time says nothing about the age of its methods.
static bool replaces(const struct jit_method *method, const struct jit_method *other)
{
    return !method->symfile->is_packed &&
           method->symfile->item.entry.registered_ns > other->symfile->item.entry.registered_ns;
}

// ART removes a method before it uses the address again. If one did not, at most one of the two is believed.
static bool drop_overlaps(method_list *methods)
{
    struct jit_method *furthest = NULL;
    VEC_EACH (method, methods) {
        if (furthest && method->start < furthest->start + furthest->size) {
            furthest->since_ns = replaces(furthest, method) ? furthest->since_ns : NEVER;
            method->since_ns = replaces(method, furthest) ? method->since_ns : NEVER;
        }
        if (!furthest || method->start + method->size > furthest->start + furthest->size)
            furthest = method;
    }
    size_t kept = 0, count = methods->count;
    VEC_EACH (method, methods)
        if (is_current(method))
            methods->items[kept++] = *method;
    methods->count = kept;
    return kept < count;
}

static void apply_change(struct watch *watch)
{
    struct jit_methods *all = (struct jit_methods *)watch;
    method_list fresh = {0};
    // Each method that was born packed had an entry of its own, which came and went unseen. If there were no
    // other such entries, there was no other method.
    bool nothing_unseen = gather_fresh(all, &fresh) == watch->unseen_entries && all->is_whole;
    VEC_EACH (method, &fresh)
        date_method(all, method, nothing_unseen);
    VEC_EACH (old, &all->methods)
        watch->has_freed |= old->since_ns != NEVER && !old->symfile->item.is_listed;
    merge(&all->methods, &fresh);
    VEC_FREE(&fresh);

    all->is_whole = !drop_overlaps(&all->methods);
    VEC_EACH (item, &watch->items) {
        if ((*item)->is_listed && !((struct symfile *)*item)->image) {
            all->is_whole = false;
            all->has_met_damage = true;
        }
    }
}

struct jit_methods *jit_methods_new(struct art_descriptor descriptor)
{
    static const struct watch_hooks hooks = {read_symfile, apply_change, free_symfile};
    return NEW_WITH(struct jit_methods, .watch = (struct watch){.descriptor = descriptor, .hooks = &hooks});
}

void jit_methods_refresh(struct jit_methods *methods)
{
    watch_refresh(&methods->watch);
}

struct jit_method *jit_methods_find(const struct jit_methods *methods, uint64_t address, uint64_t time)
{
    struct jit_method *method = method_before(&methods->methods, address);
    return method && address - method->start < method->size && time >= method->since_ns &&
                   time <= methods->watch.confirmed_ns
               ? method
               : NULL;
}

bool jit_methods_is_intact(const struct jit_methods *methods, struct jit_method *method)
{
    const struct watch *watch = &methods->watch;
    if (watch->list.version > 1 || method->intact_ns == watch->confirmed_ns)
        return true;
    if (art_code_is_replaced(watch->descriptor.memory, method->start, method->size))
        return false;
    method->intact_ns = watch->confirmed_ns;
    return true;
}

const struct unwind_rule *jit_method_rule(const struct jit_method *method, uint64_t address)
{
    // Most methods are never sampled. An image is small, and has been unpacked.
    struct symfile *symfile = method->symfile;
    if (!symfile->table)
        symfile->table = unwind_table_load(symfile->image);
    return &unwind_table_find(symfile->table, address)->rule;
}

bool jit_methods_still_has(const struct jit_methods *methods, const struct jit_method *method)
{
    const struct watch *watch = &methods->watch;
    return art_list_is_current(&watch->descriptor, &watch->list) ||
           watch_still_lists(watch, &method->symfile->item);
}

const struct watch *jit_methods_watch(const struct jit_methods *methods)
{
    return &methods->watch;
}

void jit_methods_forget_aliases(struct jit_methods *methods)
{
    VEC_EACH (method, &methods->methods)
        method->alias = 0;
}

const char *jit_methods_fault(const struct jit_methods *methods)
{
    return methods->watch.fault      ? methods->watch.fault
           : methods->has_met_damage ? "has an entry that is malformed or too large"
                                     : NULL;
}

void jit_methods_free(struct jit_methods *methods)
{
    if (!methods)
        return;
    watch_free(&methods->watch);
    VEC_FREE(&methods->methods);
    free(methods);
}
