/*
 * Finds the symbol at an address. libdwfl decodes the whole table anew for each address, which
 * takes a millisecond in a library as large as libjvm.
 */
#pragma once

#include <elfutils/libdwfl.h>

struct symbols;

/* `module` must outlive it. */
struct symbols *symbols_new(Dwfl_Module *module);
void symbols_free(struct symbols *symbols);

/* The symbol that covers `address`, else a label just there; or NULL. */
const char *symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *ret_start);
