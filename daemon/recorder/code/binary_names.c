#include "daemon/recorder/code/binary_names.h"

#include "common/symbols/dex_file.h"
#include "common/symbols/elf_symbols.h"
#include "daemon/recorder/code/kernel_names.h"
#include "daemon/recorder/code/method_names.h"

struct binary_names {
    struct elf_symbols *elf;
    struct kernel_names *kernel;
    char *problem;
};

static void refresh_elf(struct binary *binary, struct binary_names *names, note_list *notes)
{
    // The image is mapped, not copied, so it shows whatever is in the file now.
    struct stat status;
    if (!names->problem && binary->fd >= 0 && fstat(binary->fd, &status) == 0 &&
        !binary_is_same_file(binary, &status)) {
        names->problem = xasprintf("%s was overwritten while it was being recorded", binary->path);
        NOTE(notes, "%s, so its code may lack names from then on", names->problem);
        elf_symbols_free(names->elf);
        names->elf = NULL;
    }
    if (!binary->image || names->elf || names->problem)
        return;
    names->elf = elf_symbols_load(binary->image);
    if (elf_image_debug_objection(binary->image))
        NOTE(notes, "%s", elf_image_debug_objection(binary->image));
}

static void refresh_kernel(struct binary_names *names)
{
    struct error error;
    if (!names->kernel && !names->problem && !(names->kernel = kernel_names_open(&error)))
        names->problem = xstrdup(error.message);
}

void binary_names_refresh(struct binary *binary, note_list *notes)
{
    if (!binary->names)
        binary->names = NEW(struct binary_names);
    if (binary->given)
        return;
    if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_ELF)
        refresh_elf(binary, binary->names, notes);
    else if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_KERNEL)
        refresh_kernel(binary->names);
}

const char *binary_names_problem(const struct binary *binary)
{
    if (binary->problem || binary->names->problem)
        return binary->problem ? binary->problem : binary->names->problem;
    if (!binary->names->elf)
        return NULL;
    return elf_image_damage(binary->image) ? elf_image_damage(binary->image)
                                           : elf_symbols_damage(binary->names->elf);
}

struct symbol binary_names_find(const struct binary *binary, uint64_t address)
{
    const struct binary_names *names = binary->names;
    if (binary->kind == PERFD__LIBRARY_KIND__LIBRARY_KIND_LABEL)
        return (struct symbol){.name = binary->path};
    if (names->elf)
        return elf_symbols_find(names->elf, address);
    if (binary->dex)
        return dex_file_find(binary->dex, address);
    if (binary->methods)
        return method_names_find(binary->methods, address);
    if (names->kernel)
        return kernel_names_find(names->kernel, address);
    const struct symbol *symbol = binary->given ? symbol_table_find(&binary->given->symbols, address) : NULL;
    return symbol ? *symbol : (struct symbol){.address = address, .name = ""};
}

char *binary_names_source(const struct binary *binary, struct symbol function)
{
    return binary->names->elf ? elf_symbols_source(binary->names->elf, function) : NULL;
}

const char *binary_names_module(const struct binary *binary, struct symbol function)
{
    const struct binary_names *names = binary->names;
    return names->kernel ? kernel_names_module(names->kernel, function) : "";
}

void binary_names_free(struct binary_names *names)
{
    if (!names)
        return;
    elf_symbols_free(names->elf);
    kernel_names_close(names->kernel);
    free(names->problem);
    free(names);
}
