// Read before every file that is compiled for Windows. It adds the POSIX calls that portable code uses, and
// replaces those of the C runtime that take a path, which know neither UTF-8 nor long ones.
#pragma once

// MinGW's printf and strtod give glibc's digits on every release of Windows.
#define __USE_MINGW_ANSI_STDIO 1
#define _POSIX_THREAD_SAFE_FUNCTIONS 200112L

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "client/os/not_linux/glibc.h"

#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
#define NAME_MAX 255
#define EDQUOT 200 // past the runtime's numbers
#define O_CLOEXEC 0
#define O_NOCTTY 0
#define O_NONBLOCK 0

#define flockfile _lock_file
#define funlockfile _unlock_file
#define getc_unlocked _getc_nolock
#define timegm _mkgmtime
// Nobody is root.
#define geteuid() (-1)

// With no frame, a jump unwinds nothing, so it also works from where cpu_alarm.c has put a thread.
#define sigjmp_buf jmp_buf
#define sigsetjmp(place, saves_mask) _setjmp(place, NULL)
#define siglongjmp longjmp

// libc_files.c
#undef access
#define access windows_access
#define fopen windows_fopen
#define open windows_open
#define remove windows_remove
#define stat(path, status) windows_stat(path, status)
#define tmpfile windows_tmpfile
int windows_access(const char *path, int mode);
FILE *windows_fopen(const char *path, const char *mode);
int windows_open(const char *path, int flags);
int windows_remove(const char *path);
int windows_stat(const char *path, struct stat *status);
FILE *windows_tmpfile(void);

// libc_streams.c
#define fclose windows_fclose
#define fprintf windows_fprintf
#define fputs windows_fputs
#define printf(...) windows_fprintf(stdout, __VA_ARGS__)
#define vfprintf windows_vfprintf
int windows_fclose(FILE *stream);
__attribute__((format(printf, 2, 3))) int windows_fprintf(FILE *stream, const char *format, ...);
int windows_fputs(const char *text, FILE *stream);
int windows_vfprintf(FILE *stream, const char *format, va_list arguments);
// The text is there only once the stream is closed.
FILE *open_memstream(char **text, size_t *size);
ssize_t getline(char **line, size_t *room, FILE *stream);

// libc_text.c
char *strcasestr(const char *text, const char *part);
char *strsep(char **rest, const char *separators);
void *memmem(const void *bytes, size_t size, const void *part, size_t part_size);
char *stpcpy(char *to, const char *from);
char *strndup(const char *text, size_t length);

// host.c and system.c
#define getenv windows_getenv
char *windows_getenv(const char *name);
int getentropy(void *bytes, size_t size);
