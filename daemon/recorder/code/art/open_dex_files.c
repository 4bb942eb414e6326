#include "daemon/recorder/code/art/open_dex_files.h"

#include <string.h>

#include "common/base/text.h"
#include "common/symbols/zip.h"

#define ANONYMOUS_DEX "[dex in memory]"

struct open_dex_files {
    struct watch watch;
    VEC(struct open_dex_file *) files; // by the address of their code
    bool has_met_damage;
};

static struct watch_item *read_header(struct watch *watch, const struct art_entry *entry)
{
    struct open_dex_file *file = NEW(struct open_dex_file);
    if (!dex_locate(watch->descriptor.memory, entry->symfile, &file->place))
        file->place = (struct dex_place){0};
    return &file->item;
}

static void free_file(__attribute__((unused)) struct watch *watch, struct watch_item *item)
{
    binary_release(((struct open_dex_file *)item)->binary);
    free(item);
}

// A file that several class loaders use has an entry for each. The oldest comes first.
static int compare_files(const void *left, const void *right)
{
    const struct open_dex_file *a = *(struct open_dex_file *const *)left,
                               *b = *(struct open_dex_file *const *)right;
    return a->place.code_start != b->place.code_start
               ? COMPARE(a->place.code_start, b->place.code_start)
               : COMPARE(a->item.entry.registered_ns, b->item.entry.registered_ns);
}

static void apply_change(struct watch *watch)
{
    struct open_dex_files *all = (struct open_dex_files *)watch;
    all->files.count = 0;
    VEC_EACH (item, &watch->items) {
        struct open_dex_file *file = (struct open_dex_file *)*item;
        watch->has_freed |= !file->item.is_listed;
        all->has_met_damage |= file->item.is_listed && !file->place.header;
        if (file->item.is_listed && file->place.code_start < file->place.code_end)
            VEC_PUSH(&all->files, file);
    }
    VEC_SORT(&all->files, compare_files);
    size_t kept = 0;
    VEC_EACH (file, &all->files)
        if (!kept || (*file)->place.code_start >= all->files.items[kept - 1]->place.code_end)
            all->files.items[kept++] = *file;
    all->files.count = kept;
}

struct open_dex_files *open_dex_files_new(struct art_descriptor descriptor)
{
    static const struct watch_hooks hooks = {read_header, apply_change, free_file};
    return NEW_WITH(struct open_dex_files,
                    .watch = (struct watch){.descriptor = descriptor, .hooks = &hooks});
}

void open_dex_files_refresh(struct open_dex_files *files)
{
    watch_refresh(&files->watch);
    VEC_EACH (file, &files->files)
        (*file)->was_missed = false;
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct dex_place *place = &(*(struct open_dex_file *const *)element)->place;
    return address < place->code_start ? -1 : address >= place->code_end;
}

struct open_dex_file *open_dex_files_find(const struct open_dex_files *files, uint64_t address, uint64_t time)
{
    if (files->files.count == 0 || time > files->watch.confirmed_ns)
        return NULL;
    struct open_dex_file **file =
        bsearch(&address, files->files.items, files->files.count, sizeof(void *), compare_address);
    return file && !(*file)->was_missed && time >= (*file)->item.entry.registered_ns ? *file : NULL;
}

struct mapping_search {
    uint64_t address;
    struct proc_mapping found; // owns its path
};

static void keep_if_around(const struct proc_mapping *mapping, void *context)
{
    struct mapping_search *search = context;
    if (!search->found.path && search->address >= mapping->start && search->address < mapping->end) {
        search->found = *mapping;
        search->found.path = xstrdup(mapping->path);
    }
}

// ART names the memory "[anon:dalvik-classes.dex extracted in memory from /data/app/base.apk]", with
// "!classes2.dex" after the path for the later ones. Before Android 10 it is a deleted file in /dev/ashmem.
static char *name_of_copy(const char *mapped)
{
    static const char prefix[] = "dalvik-", middle[] = " extracted in memory from ";
    const char *entry = strstr(mapped, prefix), *archive = entry ? strstr(entry, middle) : NULL;
    if (!archive)
        return xstrdup(mapped[0] == '/' ? mapped : ANONYMOUS_DEX);
    entry += strlen(prefix);
    int entry_length = (int)(archive - entry);
    archive += strlen(middle);
    return xasprintf("%.*s" ZIP_SEPARATOR "%.*s", (int)strcspn(archive, "!] "), archive, entry_length, entry);
}

static struct binary *copy_from_memory(const struct open_dex_files *files, const struct dex_place *place,
                                       const char *mapped)
{
    char *name = name_of_copy(mapped);
    struct binary *binary = binary_new(PERFD__LIBRARY_KIND__LIBRARY_KIND_DEX, name);
    free(name);
    struct error error;
    binary->dex = dex_file_copy(files->watch.descriptor.memory, place, binary->path, &error);
    if (!binary->dex)
        binary->problem = text_repair_utf8(xstrdup(error.message));
    return binary;
}

void open_dex_files_load(struct open_dex_files *files, struct open_dex_file *file, struct binary_store *store,
                         pid_t pid, pid_t tid)
{
    struct mapping_search search = {.address = file->place.header};
    proc_read_mappings(pid, tid, ALL_MAPPINGS, keep_if_around, &search);
    const struct proc_mapping *mapping = &search.found;
    if (mapping->path && mapping->path[0] == '/') {
        file->base = mapping->start - mapping->offset;
        file->binary = binary_store_open_dex(store, tid, mapping, file->place.header - file->base);
    }
    if (file->binary && !dex_file_is_at(file->binary->dex, &file->place)) {
        binary_release(file->binary);
        file->binary = NULL;
    }
    if (!file->binary) {
        file->base = file->place.start;
        file->binary = copy_from_memory(files, &file->place, mapping->path ? mapping->path : "");
        // The memory may have been another file's by then.
        file->was_missed = !watch_still_lists(&files->watch, &file->item);
    }
    if (file->was_missed) {
        binary_release(file->binary);
        file->binary = NULL;
    }
    free((char *)mapping->path);
}

const char *open_dex_files_fault(const struct open_dex_files *files)
{
    return files->watch.fault      ? files->watch.fault
           : files->has_met_damage ? "has an entry that is not a dex file"
                                   : NULL;
}

void open_dex_files_free(struct open_dex_files *files)
{
    if (!files)
        return;
    watch_free(&files->watch);
    VEC_FREE(&files->files);
    free(files);
}
