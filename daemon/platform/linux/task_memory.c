#include "daemon/platform/linux/task_memory.h"

#include <errno.h>
#include <sys/uio.h>

ssize_t task_memory_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    // A 32-bit perfd cannot name a 64-bit program's addresses.
    if (address != (uintptr_t)address) {
        errno = EFAULT;
        return -1;
    }
    struct iovec here = {bytes, size}, there = {(void *)(uintptr_t)address, size};
    return process_vm_readv(tid, &here, 1, &there, 1, 0);
}

bool task_memory_is_readable(pid_t tid)
{
    // The right is checked before the address.
    char byte;
    return task_memory_read(tid, 0, &byte, sizeof byte) >= 0 || errno == EFAULT;
}
