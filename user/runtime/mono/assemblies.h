/* The assemblies that a process had mapped, and the symbol files beside them. */
#pragma once

#include <jansson.h>

#include "ecma/assembly.h"
#include "target/target.h"

struct assemblies;

struct assemblies *assemblies_new(const struct target *target);
void assemblies_free(struct assemblies *assemblies);

/* Both return NULL if there is no such assembly. */
struct assembly *assemblies_find(const struct assemblies *assemblies, const char *mvid);
struct assembly *assemblies_of_module(const struct assemblies *assemblies,
				      const struct module *module);

/* Sets the frame's `file` and `line`, if a symbol file has them. */
void assemblies_describe_line(struct assemblies *assemblies, const char *mvid, uint32_t token,
			      uint32_t il_offset, json_t *frame);

/* Names each symbol file that was needed and could not be used. */
void assemblies_warn(const struct assemblies *assemblies, json_t *report);
