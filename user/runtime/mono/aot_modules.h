/* The AOT images among a process's modules, and their code by its address in the process. */
#pragma once

#include "ecma/assemblies.h"
#include "runtime/mono/code.h"

struct aot_modules;

struct aot_modules *aot_modules_new(const struct target *target, struct assemblies *assemblies);
void aot_modules_free(struct aot_modules *modules);

/* Whether the address is in an AOT image, even one that cannot be read. */
bool aot_modules_contain(struct aot_modules *modules, uint64_t address);

/* The code's start is an address in the process. NULL if no known code is there. */
const struct mono_code *aot_modules_find(struct aot_modules *modules, uint64_t address);

/* Names each image that was needed and could not be read. */
void aot_modules_warn(const struct aot_modules *modules, json_t *report);
