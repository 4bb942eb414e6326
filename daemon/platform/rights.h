// What a recorder may do beyond reading files, using its memory and writing to the descriptors that it has.
// Each right is some capabilities and some system calls.
#pragma once

typedef unsigned right_set;

enum right {
    RIGHT_SET_UP = 1 << 0,        // lock rings, raise its priority, and give up more rights later
    RIGHT_THREAD_EVENTS = 1 << 1, // open perf events on threads
    RIGHT_CPU_EVENTS = 1 << 2,    // open perf events on CPUs
    RIGHT_SEE_TASKS = 1 << 3,     // find other users' processes, and their executables
    RIGHT_READ_TASKS = 1 << 4,    // read other users' memory and files
    RIGHT_OPEN_MAPPED = 1 << 5,   // open a mapped file that was deleted
    RIGHT_NAME_KERNEL = 1 << 6,   // learn the names of the kernel's functions
};
