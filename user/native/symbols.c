#include "native/symbols.h"

#include <stdbool.h>

#include "base/alloc.h"

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t index;
};

/* Not sorted: a report asks for too few addresses to repay that. */
struct symbols {
	Dwfl_Module *module;
	size_t count;
	struct symbol items[];
};

struct symbols *symbols_new(Dwfl_Module *module)
{
	int count = dwfl_module_getsymtab(module);
	struct symbols *symbols =
		xzalloc(sizeof(*symbols) + (count > 0 ? count : 0) * sizeof(*symbols->items));

	symbols->module = module;
	for (int i = 1; i < count; i++) {
		GElf_Addr start;
		GElf_Sym symbol;

		if (!dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL))
			continue;

		int type = GELF_ST_TYPE(symbol.st_info);
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_size <= UINT32_MAX &&
		    type != STT_SECTION && type != STT_FILE && type != STT_TLS)
			symbols->items[symbols->count++] =
				(struct symbol){ start, symbol.st_size, i };
	}
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	free(symbols);
}

struct candidate {
	const char *name;
	GElf_Sym symbol;
	uint64_t start;
};

static int binding_rank(const struct candidate *candidate)
{
	int binding = GELF_ST_BIND(candidate->symbol.st_info);

	return binding == STB_GLOBAL ? 2 : binding == STB_WEAK;
}

/* Of a function's aliases, the one that it exports is the one that people know. */
static bool candidate_beats(const struct candidate *a, const struct candidate *b)
{
	if (!a->symbol.st_size != !b->symbol.st_size)
		return a->symbol.st_size;
	if (binding_rank(a) != binding_rank(b))
		return binding_rank(a) > binding_rank(b);
	return a->start != b->start ? a->start > b->start : a->symbol.st_size < b->symbol.st_size;
}

const char *symbols_find(const struct symbols *symbols, uint64_t address, uint64_t *ret_start)
{
	struct candidate best = { 0 }, found;

	for (const struct symbol *at = symbols->items; at < symbols->items + symbols->count; at++) {
		/* The nearest symbol of a stripped file is as likely as not another function. */
		if (address - at->start >= at->size && address != at->start)
			continue;
		found.name = dwfl_module_getsym_info(symbols->module, (int)at->index, &found.symbol,
						     &found.start, NULL, NULL, NULL);
		if (found.name && *found.name && (!best.name || candidate_beats(&found, &best)))
			best = found;
	}
	if (best.name)
		*ret_start = best.start;
	return best.name;
}
