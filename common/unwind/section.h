// The bytes of an ELF file's section, for tables that libdw does not read.
#pragma once

#include <gelf.h>

#include "common/perf_data/bytes.h"

struct section {
    struct bytes bytes; // failed if the file has no such section
    uint64_t address;
};

// The result lasts as long as `elf`.
struct section section_named(Elf *elf, const char *wanted);
