// What the fuzzers share. Each is a file fuzz_NAME.c, and its seeds are written by seeds/NAME.py.
//
// An input is a list of pieces with a separator between them, so that a mutation that changes the length of
// one leaves the others whole.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "common/base/error.h"
#include "common/base/memory.h"
#include "common/perf_data/bytes.h"

// libFuzzer's entry points. The first is the harness's own.
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Each fuzzer defines it.
void fuzz(struct bytes input);

// What must hold for any input.
#define REQUIRE(condition) ((condition) ? (void)0 : broken(#condition, __FILE__, __LINE__))
__attribute__((noreturn)) void broken(const char *condition, const char *file, int line);

// Empty once there are no more.
struct bytes next_piece(struct bytes *input);

// 0 at the end.
uint8_t next_byte(struct bytes *input);

// The caller frees it.
char *text_of(struct bytes bytes);

// Reads all of a string, so that the sanitizer sees whether that is allowed. Accepts NULL.
void touch(const char *text);

// A file in memory, open at its start. The caller closes it.
int file_of(struct bytes content);

struct path {
    char text[32];
};

struct path path_of(int fd);

// Replaces a function in the product's objects. mk/fuzz.mk finds these lines, and tells the linker.
#define WRAP(function) __typeof__(function) __wrap_##function, __real_##function
