/* Mono's classes and arguments as text. No managed code is run for them. */
#pragma once

#include "mono_api.h"
#include "text.h"

void text_add_mono_class(struct text *text, struct mono_class *class);
void text_add_mono_arguments(struct text *text, struct mono_method *method,
			     struct mono_context *context, size_t string_length);
