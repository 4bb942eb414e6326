// common/base/io.h, for files, pipes and sockets alike.
#include "common/base/io.h"

#include "client/os/windows/locks.h"
#include "client/os/windows/win32.h"
#include "common/base/memory.h"

// Windows counts in 32 bits, and its pipes and shares refuse much more than this.
enum {
    MAX_PIECE = 16 << 20
};

// As on the other hosts, a socket that has waited for its limit fails with EAGAIN.
static ssize_t check_transfer(int count)
{
    if (!win32_check(count >= 0) && errno == ETIMEDOUT)
        errno = EAGAIN;
    return count;
}

static ssize_t write_some(int fd, const char *bytes, DWORD size)
{
    return socket_of(fd) != INVALID_SOCKET ? check_transfer(send(socket_of(fd), bytes, size, 0))
                                           : write(fd, bytes, size);
}

bool io_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write_some(fd, (const char *)bytes + done, MIN(size - done, MAX_PIECE));
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

// Unlike pread, ReadFile moves the file's position, so that is put back.
static ssize_t read_some_at(HANDLE file, char *bytes, DWORD size, uint64_t offset)
{
    LARGE_INTEGER position;
    if (GetFileType(file) != FILE_TYPE_DISK ||
        !SetFilePointerEx(file, (LARGE_INTEGER){0}, &position, FILE_CURRENT)) {
        errno = ESPIPE;
        return -1;
    }
    DWORD count = 0;
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = offset >> 32};
    bool was_read =
        win32_check(ReadFile(file, bytes, size, &count, &place) || GetLastError() == ERROR_HANDLE_EOF);
    SetFilePointerEx(file, position, NULL, FILE_BEGIN);
    return was_read ? (ssize_t)count : -1;
}

ssize_t io_read_at(int fd, void *bytes, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        char *next = (char *)bytes + done;
        DWORD piece = MIN(size - done, MAX_PIECE);
        ssize_t count = socket_of(fd) != INVALID_SOCKET ? check_transfer(recv(socket_of(fd), next, piece, 0))
                        : offset < 0                    ? read(fd, next, piece)
                                     : read_some_at(handle_of(fd), next, piece, offset + done);
        if (count <= 0)
            return count < 0 ? -1 : (ssize_t)done;
        done += count;
    }
    return done;
}

int io_duplicate(int fd)
{
    return dup(fd);
}

void io_close(int *fd)
{
    int saved_errno = errno;
    if (*fd >= FIRST_LOCK_FD)
        locks_close(*fd);
    else if (*fd >= FIRST_SOCKET_FD)
        closesocket(socket_of(*fd));
    else if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved_errno;
}
