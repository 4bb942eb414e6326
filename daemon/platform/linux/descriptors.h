// Hands open files to another process, over a UNIX socket.
#pragma once

#include <stdbool.h>

// The caller still has its own copy. A failure leaves errno set.
bool descriptor_send(int socket, int fd);

// Returns -1 at the end of the input, or on an error.
int descriptor_receive(int socket);
