#include "methods.h"

#include <stdlib.h>

#define BUCKET_BITS 14

static struct method *buckets[1 << BUCKET_BITS];

static struct method **bucket_of(const void *id)
{
	return &buckets[(uintptr_t)id * 0x9e3779b97f4a7c15ULL >> (64 - BUCKET_BITS)];
}

const struct method *methods_add(struct method method)
{
	struct method **bucket = bucket_of(method.id), *copy = malloc(sizeof(*copy));

	if (!copy || !method.name) {
		free(copy);
		free(method.name);
		free(method.signature);
		return NULL;
	}
	*copy = method;
	copy->next = NULL;
	while (!__atomic_compare_exchange_n(bucket, &copy->next, copy, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
	return copy;
}

const struct method *methods_find(const void *id)
{
	const struct method *method = __atomic_load_n(bucket_of(id), __ATOMIC_ACQUIRE);

	while (method && method->id != id)
		method = method->next;
	return method;
}
