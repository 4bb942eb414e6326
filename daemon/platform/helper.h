// What the daemon's own children, the recorders and the tracer, do first.
#pragma once

void helper_prepare(const char *name);
