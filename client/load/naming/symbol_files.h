// Finds this machine's copy of a recorded library in the folders that --symbols names: an NDK, Gradle or AOSP
// output tree, or what `pull --binaries` wrote. Files are known by build id, wherever in a tree they are.
#pragma once

#include "common/base/vec.h"
#include "common/symbols/elf_image.h"

struct symbol_files;

// One build can have several files: stripped, whole, and with only the debugging information.
enum symbol_use {
    FOR_NAMES,     // the one with source lines, else with a symbol table
    FOR_UNWINDING, // one that has the code's own tables
};

struct symbol_files *symbol_files_new(void);

// `path` is a folder or a single file.
bool symbol_files_add(struct symbol_files *files, const char *path, struct error *error);

// A file that is known only by its build id, and only until symbol_files_end_recording.
void symbol_files_add_found(struct symbol_files *files, const char *path);

// Also looks at each library's own path, and in the distribution's folder of debug files.
void symbol_files_add_this_machine(struct symbol_files *files);

// `path` is the recorded one, and `build_id` is in hexadecimal. A file with another build id is never given.
// With an empty `build_id`, only the file at FOLDER/`path` is. Returns NULL if there is none, or `files` is
// NULL. The image lasts until symbol_files_end_recording.
const struct elf_image *symbol_files_find(struct symbol_files *files, const char *path, const char *build_id,
                                          enum symbol_use use);

// For a file that was found, and then could not all be read.
void symbol_files_add_note(struct symbol_files *files, const char *note);

// A sentence for each of those, and for each file that had a library's name and was not used.
const string_list *symbol_files_notes(const struct symbol_files *files);

// Closes the images that were found, and drops the notes about them. What is known of the folders stays, for
// the next recording. Accepts NULL.
void symbol_files_end_recording(struct symbol_files *files);

// Whether the image has this build id. perf.data pads ids with zeros, so those do not count.
bool symbol_file_has_id(const struct elf_image *image, const char *build_id);

// Whether it has neither a symbol table nor source lines.
bool symbol_file_is_stripped(const struct elf_image *image);

// Accepts NULL.
void symbol_files_free(struct symbol_files *files);
