/*
 * Methods, types and modules as the runtime holds them. Their plain names come through its own
 * reader of metadata, as they do in BPF, so no file is needed or parsed. Results are malloc'ed, or
 * NULL.
 */
#pragma once

#include "ecma/metadata.h"
#include "runtime/coreclr/build.h"

struct clr_method {
	uint64_t dynamic_name; /* its address; else the rest is set */
	uint64_t type, module;
	uint32_t token;
};

bool clr_read_method(const struct clr *clr, uint64_t address, struct clr_method *ret);

/* `separator` comes before a nested type's name. */
char *clr_type_name(const struct clr *clr, uint64_t type, char separator);

/* The method's name alone; and with its type's, but with no parameters. */
char *clr_method_short_name(const struct clr *clr, const struct clr_method *method);
char *clr_method_plain_name(const struct clr *clr, const struct clr_method *method);

/* An address in the module's metadata, or 0. */
uint64_t clr_module_metadata(const struct clr *clr, uint64_t module);

/* False if the module's tables have other sizes than these. */
bool clr_module_may_have(const struct clr *clr, uint64_t module, const struct metadata *metadata);

bool clr_module_mvid(const struct clr *clr, uint64_t module, char ret[GUID_TEXT_SIZE]);

/* The file name of the assembly that has the entry point. */
char *clr_entry_name(const struct clr *clr);

/* The text of the String that the pointer at `address` leads to. */
char *clr_read_string(const struct clr *clr, uint64_t address);
