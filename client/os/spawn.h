// Starts a program outside the terminal's foreground, so that Ctrl-C is left to perfctl.
#pragma once

// `streams` become its standard input, output and errors. Returns its id, or -1 with errno set.
int spawn_apart(const char *program, char *const *argv, const int streams[3]);
