#include "runtime/hotspot/frames.h"

#include "base/json.h"
#include "runtime/hotspot/unwind.h"

#define INLINED_MAX 1024

struct writer {
	const struct jvm_view *view;
	const json_t *common;
	json_t *frames;
	bool is_whole;
};

static json_t *writer_add(struct writer *writer, const char *kind)
{
	json_t *json = json_copy((json_t *)writer->common);

	json_set_text(json, "kind", kind);
	json_array_append_new(writer->frames, json);
	return json;
}

static void writer_add_stub(struct writer *writer, const char *name)
{
	json_set_text(writer_add(writer, "stub"), "name", name);
}

static json_t *writer_add_method(struct writer *writer, const char *compiled, uint64_t method,
				 int32_t bytecode_index)
{
	json_t *json = writer_add(writer, "managed");

	json_set_text(json, "compiled", compiled);
	if (!method_describe(writer->view->jvm, writer->view->metadata, method, bytecode_index,
			     json))
		writer->is_whole = false;
	return json;
}

/* Between the places that the compiler kept a record of, only the outermost method is known. */
static void writer_add_compiled(struct writer *writer, const struct blob *blob, uint64_t ip)
{
	const struct jvm *jvm = writer->view->jvm;
	struct memory *metadata = writer->view->metadata;
	uint32_t next = blob_find_scope(jvm, metadata, blob, ip);
	struct scope scope;

	for (unsigned i = 0; next && i < INLINED_MAX; i++) {
		if (!blob_read_scope(jvm, metadata, blob, next, &scope))
			break;

		json_t *json = writer_add_method(writer, "jit", scope.method, scope.bytecode_index);
		next = scope.next;
		if (!next)
			return json_set_hex(json, "offset", ip - blob->code);
		json_object_set_new(json, "inlined", json_true());
	}
	writer->is_whole &= !next;

	json_t *json = writer_add_method(writer, "jit", blob->method, NO_BYTECODE);
	json_set_hex(json, "offset", ip - blob->code);
	if (!json_object_get(json, "native_method"))
		json_object_set_new(json, "imprecise", json_true());
}

static void writer_add_frame(struct writer *writer, const struct frame *frame)
{
	const struct jvm *jvm = writer->view->jvm;
	struct memory *metadata = writer->view->metadata;
	struct blob blob;

	if (code_is_interpreter(jvm, frame->ip) && frame->detail.method) {
		writer_add_method(writer, "interpreted", frame->detail.method,
				  (int32_t)frame->detail.position);
	} else if (code_is_interpreter(jvm, frame->ip)) {
		writer_add_stub(writer, "Interpreter");
	} else if (frame->ip == jvm->call_stub_return) {
		writer_add_stub(writer, "call_stub");
	} else if (!blob_find(jvm, metadata, frame->ip, &blob)) {
		writer_add_stub(writer, NULL);
	} else if (!blob.method) {
		cleanup(freep) char *name = blob_read_name(jvm, metadata, &blob);

		writer_add_stub(writer, name);
	} else if (frame->interrupted && !frame->detail.position &&
		   blob_is_past_code(jvm, metadata, &blob, frame->ip)) {
		writer_add_stub(writer, "stub of a compiled method");
	} else {
		writer_add_compiled(writer, &blob, frame->detail.position ?: frame->ip);
	}
}

bool frames_describe(const struct jvm_view *view, const struct frame *frame, const json_t *common,
		     json_t *frames)
{
	struct writer writer = { view, common, frames, true };

	writer_add_frame(&writer, frame);
	return writer.is_whole;
}
