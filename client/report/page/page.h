// The pages that perfctl writes: each one HTML file that needs nothing else. The caller checks `out` for
// errors. The build joins page.html, page.css and the modules in script/ into perfctl; script/types.d.ts
// describes the data that the C files here write for them.
#pragma once

#include <stdio.h>

#include "client/analysis/diff/comparison.h"
#include "client/analysis/explain/explain.h"
#include "client/analysis/verdict.h"

// Near the start of every page.
#define PAGE_SIGNATURE "<title>perfd</title>"

struct report_page {
    const struct explanation *explanation;
    const struct verdict *verdict;
    uint32_t first_event;   // the one that it opens with
    const char *first_time; // as --time has it, or NULL
    uint64_t frame_count;   // as the user counted them, or 0 to go by the recorded frames
};

void page_write_report(const struct report_page *report, FILE *out);

// Its study must have been made `with_paths`.
void page_write_comparison(const struct comparison *comparison, FILE *out);
