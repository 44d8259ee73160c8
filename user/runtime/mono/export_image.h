/* The methods of an AOT image, which a sandboxed child reads and names. */
#pragma once

#include "runtime/mono/export.h"

/* `file` is an index of the sink's. It does nothing for a file that is no such image. */
void mono_export_image(struct mono_export *export, struct code_sink *sink, size_t file);
