#include "serve/assets.h"

#include <string.h>

#include "serve/token.h"

#define PLACEHOLDER "{{token}}"

struct asset {
	const char *name;
	const char *start, *end;
};

/* The Makefile lists the files as ASSET(symbol, name, path). */
#define ASSET(symbol, name, path)                                                         \
	__asm__(".pushsection .rodata\n" #symbol "_start: .incbin \"" path "\"\n" #symbol \
		"_end:\n"                                                                 \
		".popsection");                                                           \
	extern const char symbol##_start[], symbol##_end[];
#include <asset_list.h>
#undef ASSET

#define ASSET(symbol, name, path) { name, symbol##_start, symbol##_end },
static const struct asset assets[] = {
#include <asset_list.h>
};

static const struct asset *asset_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(assets); i++)
		if (strcmp(assets[i].name, name) == 0)
			return &assets[i];
	return NULL;
}

static const char *name_type(const char *name)
{
	const char *extension = strrchr(name, '.') ?: "";

	if (strcmp(extension, ".js") == 0)
		return "text/javascript; charset=utf-8";
	if (strcmp(extension, ".css") == 0)
		return "text/css; charset=utf-8";
	return strcmp(extension, ".svg") == 0 ? "image/svg+xml" : TYPE_TEXT;
}

struct reply assets_answer_page(const struct site *site)
{
	const struct asset *page = asset_find("index.html");
	cleanup(freep) char *token = token_for_url(site->token);
	const char *at = page->start, *place;
	struct body body;

	body_open(&body);
	while ((place = memmem(at, page->end - at, PLACEHOLDER, strlen(PLACEHOLDER)))) {
		fprintf(body.out, "%.*s%s", (int)(place - at), at, token);
		at = place + strlen(PLACEHOLDER);
	}
	fwrite(at, 1, page->end - at, body.out);
	return reply_with_body(&body, "text/html; charset=utf-8");
}

struct reply assets_answer(const char *name)
{
	const struct asset *asset = asset_find(name);

	if (!asset)
		return reply_with_error(MHD_HTTP_NOT_FOUND, "the dashboard has no such file");
	return (struct reply){ MHD_HTTP_OK, name_type(name),
			       must_alloc(MHD_create_response_from_buffer(
				       asset->end - asset->start, (void *)asset->start,
				       MHD_RESPMEM_PERSISTENT)) };
}
