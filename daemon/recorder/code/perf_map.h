// One process's generated code, as its perf map file describes it over time.
//
// A line has no time, so the file is looked at whenever samples in such code arrive, and they wait for the
// loader if it has changed. A new line was then written since the look before, and the last one at the file's
// time. A child has its own file, and whatever its ancestors' files said when it was forked.
//
// The draining thread finds sites, the loader looks at the file, and the writer names the sites and looks
// too.
#pragma once

#include "daemon/recorder/channel/notes.h"
#include "daemon/recorder/code/module.h"

struct perf_map;

// Returns a reference to a new binary that has a perf_map. `parent` is the same for the process that forked
// this one, or NULL if that is not known.
struct binary *perf_map_new_binary(pid_t pid, struct binary *parent, uint64_t forked_ns);

// Starts a look at the file, unless there has been one since that time.
void perf_map_look(struct binary *binary, const struct loader *loader, uint64_t time_ns);

// Returns the binary that describes the code, and turns `*address` into a site of it. Returns NULL if the
// sample must wait for the loader.
struct binary *perf_map_find(struct binary *binary, const struct loader *loader, uint64_t time_ns,
                             uint64_t *address);

// Which sites may have another name than before the last refresh.
enum perf_map_change {
    PERF_MAP_SAME,
    PERF_MAP_NAMES_UNNAMED,
    PERF_MAP_RENAMES_ANY,
};

// The rest is for the writer. `last_chance` says that no later name can reach the samples so far.
enum perf_map_change perf_map_refresh(struct perf_map *map, bool last_chance, note_list *notes);

// A sentence that says why the file gives no names, or NULL. It lasts until the next refresh.
const char *perf_map_problem(const struct perf_map *map);

// Returns a name that may be empty, for the caller to free, and turns the site back into its address.
char *perf_map_name(struct perf_map *map, uint64_t *site, note_list *notes);

// Accepts NULL.
void perf_map_free(struct perf_map *map);
