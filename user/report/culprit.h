/*
 * Tells a program's own frames from the plumbing that carries its death: abort() and assert(),
 * the C library, and a runtime's stubs and wrappers. A runtime's own code and its class library
 * lie between: they are to blame only on a stack that has nothing of the program's.
 */
#pragma once

#include <jansson.h>

/* From the least to the most telling. */
enum frame_role {
	ROLE_PLUMBING,
	ROLE_MACHINE, /* the virtual machine */
	ROLE_LIBRARY, /* its class library */
	ROLE_PROGRAM,
};

enum frame_role frame_role(const json_t *frame);

/* The index of the innermost frame of the most telling role; the array's size if all is plumbing.
 */
size_t frames_find_culprit(const json_t *frames);
