#include "serve/site.h"

#include <stdarg.h>

#include "base/json.h"

void body_open(struct body *body)
{
	body->out = must_alloc(open_memstream(&body->bytes, &body->size));
}

struct reply reply_with_body(struct body *body, const char *type)
{
	fclose(take_ptr(body->out));
	return (struct reply){ MHD_HTTP_OK, type,
			       must_alloc(MHD_create_response_from_buffer(body->size, body->bytes,
									  MHD_RESPMEM_MUST_FREE)) };
}

static struct reply reply_with_object(unsigned status, json_t *json)
{
	struct body body;

	body_open(&body);
	json_dumpf(json, body.out, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(json);
	fputc('\n', body.out);

	struct reply reply = reply_with_body(&body, TYPE_JSON);
	reply.status = status;
	return reply;
}

struct reply reply_with_json(json_t *json)
{
	json_t *whole = json_pack("{si}", "format", 1);

	json_object_update_new(whole, json);
	return reply_with_object(MHD_HTTP_OK, whole);
}

struct reply reply_with_error(unsigned status, const char *format, ...)
{
	json_t *json = json_object();
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	json_set_text(json, "error", message);
	return reply_with_object(status, json);
}

bool slot_take(unsigned *count, unsigned max)
{
	if (__atomic_add_fetch(count, 1, __ATOMIC_RELAXED) <= max)
		return true;
	slot_give_back(count);
	return false;
}

void slot_give_back(unsigned *count)
{
	__atomic_sub_fetch(count, 1, __ATOMIC_RELAXED);
}
