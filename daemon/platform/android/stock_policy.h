// What a stock phone's SELinux policy is known to refuse to shell, and under run-as. The phone logs every
// refusal, so perfd does not try. perfd's own domain has dontaudit rules instead.
#pragma once

#include <stdbool.h>

// For the daemon, before it has threads. Its recorders and its tracer inherit the answers, since under run-as
// they could not ask. Only a try tells whether the kernel may be sampled, and `refuses_kernel` makes it.
void stock_policy_detect(bool (*refuses_kernel)(void));

// Whether perfd is in the shell domain of an enforcing user build. That has no events on CPUs, no trace
// buffers but the top-level one, no tracepoints of system calls, and few of the kernel's files in /proc.
bool stock_policy_applies(void);

// As it does from Android 16.
bool stock_policy_refuses_kernel_samples(void);
