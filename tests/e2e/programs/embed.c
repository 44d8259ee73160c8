/*
 * A host that embeds Mono:
 *
 *	embed MODE LIBMONOSGEN LIB-DIR ETC-DIR ASSEMBLY STEP...
 *
 * MODE is "plain", "gated" (waits before it loads the runtime) or "off-main-thread". Linked
 * against libmonosgen, it has the runtime mapped from the start and dlopen() only finds it.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"

enum {
	MODE = 1,
	LIBRARY,
	LIB_DIR,
	ETC_DIR,
	ASSEMBLY
};

static void *host_runtime(void *arguments)
{
	char **argv = arguments;
	void *library = dlopen(argv[LIBRARY], RTLD_NOW | RTLD_GLOBAL);
	int count = 0;

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		exit(99);
	}

	void (*set_dirs)(const char *, const char *) = dlsym(library, "mono_set_dirs");
	void (*config_parse)(const char *) = dlsym(library, "mono_config_parse");
	void *(*jit_init)(const char *) = dlsym(library, "mono_jit_init");
	void *(*assembly_open)(void *, const char *) = dlsym(library, "mono_domain_assembly_open");
	int (*jit_exec)(void *, void *, int, char **) = dlsym(library, "mono_jit_exec");

	while (argv[ASSEMBLY + count])
		count++;
	set_dirs(argv[LIB_DIR], argv[ETC_DIR]);
	config_parse(NULL);

	void *domain = jit_init(argv[ASSEMBLY]);
	void *assembly = assembly_open(domain, argv[ASSEMBLY]);

	exit(jit_exec(domain, assembly, count, argv + ASSEMBLY)); /* @host-runtime */
}

int main(int argc, char **argv)
{
	if (argc <= ASSEMBLY)
		return 99;
	if (!strcmp(argv[MODE], "off-main-thread"))
		run_off_main_thread(host_runtime, argv);
	if (!strcmp(argv[MODE], "gated"))
		gate();
	host_runtime(argv);
}
