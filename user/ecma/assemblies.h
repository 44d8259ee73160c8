/* The assemblies that a process had mapped, and the symbol files beside them. */
#pragma once

#include <jansson.h>

#include "ecma/symbol_file.h"
#include "target/target.h"

struct assemblies;

/* Symbol files are opened below `root_fd`, and only if `wants_symbols`. */
struct assemblies *assemblies_new(int root_fd, bool wants_symbols);
struct assemblies *assemblies_of_target(const struct target *target);
void assemblies_free(struct assemblies *assemblies);

/* The bytes and the path, which may be NULL, must outlive it. NULL if they are no assembly. */
struct assembly *assemblies_add(struct assemblies *assemblies, const struct file_view *view,
				const char *path);

/* These return NULL if there is no such assembly. */
struct assembly *assemblies_find(const struct assemblies *assemblies, const char *mvid);
struct assembly *assemblies_of_module(const struct assemblies *assemblies,
				      const struct module *module);
struct symbol_file *assemblies_symbols(struct assemblies *assemblies, const char *mvid);

/* Sets the frame's `file` and `line`, if a symbol file has them. */
void assemblies_describe_line(struct assemblies *assemblies, const char *mvid, uint32_t token,
			      uint32_t il_offset, json_t *frame);

/* Tells of each symbol file that was sought, or has failed, since the last call. */
typedef void symbols_listener(void *context, const char *mvid, bool has_symbols,
			      const char *problem);
void assemblies_tell_news(struct assemblies *assemblies, symbols_listener *listener, void *context);

/* Names each symbol file that was needed and could not be used. */
void assemblies_warn(struct assemblies *assemblies, json_t *report);
