/* The files of the libraries that jitscope itself has loaded, which most targets share. */
#pragma once

/* Returns a descriptor. */
int own_library_open(const char *soname);
