/* uthash, with a loop that empties a table. */
#pragma once

#include <stdbool.h>
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#include <uthash.h>

/* Empties `table`, and then declares `item` as each of its entries, which the body may free. */
#define hash_drain(item, table)                          \
	for (__typeof__(table) next_ = ({                \
		     __typeof__(table) first_ = (table); \
		     HASH_CLEAR(hh, table);              \
		     first_;                             \
	     }),                                         \
			       item;                     \
	     ((item) = next_) && (next_ = (item)->hh.next, true);)

#define hash_foreach(item, table) \
	for (__typeof__((table) + 0)(item) = (table); (item); (item) = (item)->hh.next)
