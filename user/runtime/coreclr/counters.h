/* CoreCLR's totals as counters, under the names of OpenTelemetry's conventions for .NET. */
#pragma once

#include "runtime/coreclr/collector.h"
#include "runtime/runtime.h"

#define DOTNET_COLLECTIONS "dotnet.gc.collections"
#define DOTNET_PAUSE_TIME "dotnet.gc.pause.time"
#define DOTNET_HEAP_SIZE "dotnet.gc.last_collection.heap.size"
#define DOTNET_FRAGMENTATION "dotnet.gc.last_collection.heap.fragmentation.size"
#define DOTNET_COMMITTED "dotnet.gc.last_collection.memory.committed_size"
#define DOTNET_METHODS "dotnet.jit.compiled_methods"
#define DOTNET_IL_SIZE "dotnet.jit.compiled_il.size"
#define DOTNET_JIT_TIME "dotnet.jit.compilation.time"
#define DOTNET_EXCEPTIONS "dotnet.exceptions"
#define DOTNET_ASSEMBLIES "dotnet.assembly.count"
#define DOTNET_THREADS "dotnet.thread.count"
#define DOTNET_CPU_TIME "dotnet.process.cpu.time"
#define DOTNET_WORKING_SET "dotnet.process.memory.working_set"

/* Each is the last part of a counter's name, and a label's value. */
extern const char *const generation_names[GENERATIONS];

void clr_list_counters(struct runtime *runtime, struct memory *memory, struct counter_set *set);
