/* What a report knows of a CoreCLR: its code wherever that lies, and the assemblies behind it. */
#pragma once

#include "ecma/assemblies.h"
#include "memory/cached.h"
#include "runtime/coreclr/ready_to_run.h"
#include "runtime/coreclr/threads.h"

struct loaded_image {
	const struct module *module;
	const struct assembly *assembly;
	struct ready_to_run *code; /* NULL if the module has none that can be used */
};

struct clr_view {
	struct clr clr;
	struct cached_memory cached;
	struct target *target;
	struct assemblies *assemblies;
	struct clr_threads threads;
	VEC(struct loaded_image) images;
	VEC(const struct module *) stale; /* they are not the files that the process had */
	bool lacks_files, lacks_names;	  /* of some frames */
};

/* The view must stay where it is. */
void clr_view_init(struct clr clr, struct target *target, struct clr_view *view);
void clr_view_deinit(struct clr_view *view);

struct found_code {
	struct clr_code code;
	const struct assembly *assembly; /* these two only for precompiled code */
	uint32_t token;
};

/* A return address lies in the method that it returns to, so it needs no adjustment. */
enum code_lookup clr_view_find_code(struct clr_view *view, uint64_t address,
				    struct found_code *ret);

/* -ENOENT: the module has no file of its own at hand. -ESTALE: that file is another build. */
int clr_view_find_assembly(struct clr_view *view, uint64_t record, const struct assembly **ret);

void clr_view_warn(struct clr_view *view, json_t *report);
