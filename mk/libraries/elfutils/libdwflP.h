// Takes the place of libdwfl's private header. libdwelf shares its search for a build id with libdwfl, and
// calls these only for one of that library's modules, of which there are none.
#pragma once

typedef struct Dwfl_Module Dwfl_Module;

#define __libdwfl_seterrno(error) abort()
#define __libdwfl_relocate_value(...) (abort(), 0)
