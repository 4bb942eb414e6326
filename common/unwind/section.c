#include "common/unwind/section.h"

struct section section_named(Elf *elf, const char *wanted)
{
    size_t names;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = name && strcmp(name, wanted) == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data)
            return (struct section){{data->d_buf, data->d_buf ? data->d_size : 0}, header.sh_addr};
    }
    return (struct section){0};
}
