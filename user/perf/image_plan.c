#include <sys/param.h>

#include "perf/image.h"

#define GAP_MAX (256 << 10) /* within an image, since gaps take room in its file */
#define TEXT_MAX (256 << 20)
#define HEAD_DISTANCE_MAX (64 << 20) /* likewise */

#define rounddown(value, unit) ((value) / (unit) * (unit))

typedef VEC(struct address_range) range_list;

void image_list_deinit(image_list *images)
{
	vec_foreach(image, images) {
		vec_deinit(&image->loads);
		free(image->path);
	}
	vec_deinit(images);
}

static int load_compare(const void *left, const void *right)
{
	const struct load *a = *(struct load *const *)left, *b = *(struct load *const *)right;

	if (a->range.start != b->range.start)
		return a->range.start > b->range.start ? 1 : -1;
	return (a > b) - (a < b);
}

static bool image_has_room(const struct code_image *image, const struct load *load)
{
	uint64_t end = image->loads.items[image->loads.count - 1]->range.end;

	return load->range.start >= end && load->range.start - end <= GAP_MAX &&
	       load->range.end - image->loads.items[0]->range.start <= TEXT_MAX;
}

/* An address that was used again goes into another image. */
static void images_share_out(struct profiled *process, image_list *images)
{
	size_t at = 0;
	uint64_t last_start = 0;

	qsort(process->met.items, process->met.count, sizeof(struct load *), load_compare);
	for (size_t i = 0; i < process->met.count; i++) {
		struct load *load = process->met.items[i];

		if (load->range.start != last_start)
			at = 0;
		while (at < images->count && !image_has_room(&images->items[at], load))
			at++;
		if (at == images->count)
			vec_push(images, (struct code_image){ 0 });
		vec_push(&images->items[at].loads, load);
		load->image = at;
		last_start = load->range.start;
	}
}

static bool range_holds_code(const struct profiled *process, const struct address_range *range)
{
	size_t low = 0, high = process->met.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (process->met.items[middle]->range.start < range->start)
			low = middle + 1;
		else
			high = middle;
	}
	return low < process->met.count && process->met.items[low]->range.start < range->end;
}

static int range_compare(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->end < b->end) - (a->end > b->end);
}

/* Highest end first. Within a mapping of generated code, only what samples met is needed. */
static void process_list_used(const struct profiled *process, range_list *used)
{
	vec_foreach(mapping, &process->mappings)
		if (!range_holds_code(process, mapping))
			vec_push(used, *mapping);
	for (size_t i = 0; i < process->met.count; i++)
		vec_push(used, (struct address_range){ process->met.items[i]->range.start,
						       process->met.items[i]->range.end });
	if (used->count)
		qsort(used->items, used->count, sizeof(*used->items), range_compare);
}

/* perf reads unwind tables through the process's mappings, so they need addresses that are free. */
static bool image_place_tables(struct code_image *image, uint64_t size, range_list *used)
{
	uint64_t code = image->loads.items[0]->range.start, end = rounddown(code, IMAGE_PAGE);
	size_t at = 0;

	for (; at < used->count && end >= size && used->items[at].end > end - size; at++)
		end = MIN(end, rounddown(used->items[at].start, IMAGE_PAGE));
	if (end <= size || code - end > HEAD_DISTANCE_MAX)
		return false;
	image->base = end - size;
	image->head_size = size;
	vec_push(used, (struct address_range){ 0 });
	memmove(&used->items[at + 1], &used->items[at],
		(used->count - 1 - at) * sizeof(*used->items));
	used->items[at] = (struct address_range){ image->base, end };
	return true;
}

bool images_plan(struct profiled *process, bool has_stacks, image_list *images)
{
	range_list used = { 0 };
	bool is_whole = true;

	if (!process->met.count)
		return true;
	images_share_out(process, images);
	if (has_stacks)
		process_list_used(process, &used);
	vec_foreach(image, images) {
		uint64_t size = image_head_size(image, has_stacks),
			 bare_size = image_head_size(image, false);

		image->base = rounddown(image->loads.items[0]->range.start - bare_size, IMAGE_PAGE);
		if (size > bare_size)
			is_whole &= image_place_tables(image, roundup(size, IMAGE_PAGE), &used);
	}
	vec_deinit(&used);
	return is_whole;
}
