#include "scope/container.h"

#include <string.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/json.h"

#define FILE_BYTES_MAX (16 << 20)
#define NAME_BYTES_MAX 512
#define TASKS "containerd/io.containerd.runtime.v2.task/"
#define STORAGE "containers/storage/"

/* Each has an OCI bundle in a folder that is named by the container's id. */
static const struct {
	const char *folder, *file;
} bundles[] = {
	{ "/run/" TASKS "k8s.io", "config.json" },
	{ "/run/" TASKS "default", "config.json" },
	{ "/run/k3s/" TASKS "k8s.io", "config.json" },
	{ "/run/" STORAGE "overlay-containers", "userdata/config.json" },
};

/* The annotations of containerd, and of CRI-O, which are Docker's labels too. */
static const struct {
	const char *member, *key;
} annotations[] = {
	{ "container_name", "io.kubernetes.cri.container-name" },
	{ "image", "io.kubernetes.cri.image-name" },
	{ "pod", "io.kubernetes.cri.sandbox-name" },
	{ "namespace", "io.kubernetes.cri.sandbox-namespace" },
	{ "container_name", "io.kubernetes.container.name" },
	{ "image", "io.kubernetes.cri-o.ImageName" },
	{ "pod", "io.kubernetes.pod.name" },
	{ "namespace", "io.kubernetes.pod.namespace" },
	{ "container_name", "nerdctl/name" },
};

static json_t *file_load(int root_fd, const char *path)
{
	cleanup(closep) int fd = file_open_in_sysroot(root_fd, path);
	cleanup(file_view_deinit) struct file_view view = { 0 };

	/* An OCI bundle has limits of 2^64 - 1. */
	return fd < 0 || file_view_copy(fd, FILE_BYTES_MAX, &view)
		       ? NULL
		       : json_loadb((const char *)view.data, view.size,
				    JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
}

/* The first to tell it counts. */
static void name_set(json_t *object, const char *member, const char *name)
{
	if (name && strlen(name) <= NAME_BYTES_MAX && !json_object_get(object, member))
		json_set_text(object, member, name);
}

static void describe_by_annotations(const json_t *all, json_t *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(annotations); i++)
		name_set(object, annotations[i].member, json_get_text(all, annotations[i].key));
}

static void describe_by_docker(int root_fd, const char *id, json_t *object)
{
	cleanup(freep) char *path = xasprintf("/var/lib/docker/containers/%s/config.v2.json", id);
	cleanup(json_decrefp) json_t *container = file_load(root_fd, path);
	const json_t *config = json_object_get(container, "Config");
	const char *name = json_get_text(container, "Name");

	describe_by_annotations(json_object_get(config, "Labels"), object);
	name_set(object, "container_name", name ? name + (*name == '/') : NULL);
	name_set(object, "image", json_get_text(config, "Image"));
}

/* An entry's metadata is a string that holds JSON. */
static void describe_by_list(int root_fd, const char *path, const char *id, json_t *object)
{
	cleanup(json_decrefp) json_t *list = file_load(root_fd, path);
	const json_t *entry;
	size_t i;

	json_array_foreach(list, i, entry) {
		if (strcmp(json_get_text(entry, "id") ?: "", id) != 0)
			continue;

		cleanup(json_decrefp) json_t *metadata =
			json_loads(json_get_text(entry, "metadata") ?: "", 0, NULL);
		name_set(object, "container_name",
			 json_string_value(json_array_get(json_object_get(entry, "names"), 0)));
		name_set(object, "image", json_get_text(metadata, "image-name"));
	}
}

static bool is_named(const json_t *object)
{
	return json_object_get(object, "container_name");
}

static void describe_by_podman(int root_fd, const char *id, json_t *object)
{
	static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };

	for (size_t i = 0; i < 2 * ARRAY_SIZE(drivers) && !is_named(object); i++) {
		cleanup(freep) char *path =
			xasprintf("/var/lib/" STORAGE "%s-containers/%scontainers.json",
				  drivers[i / 2], i % 2 ? "volatile-" : "");

		describe_by_list(root_fd, path, id, object);
	}
}

void container_describe(int root_fd, const char *id, json_t *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(bundles) && !is_named(object); i++) {
		cleanup(freep) char *path =
			xasprintf("%s/%s/%s", bundles[i].folder, id, bundles[i].file);
		cleanup(json_decrefp) json_t *bundle = file_load(root_fd, path);

		describe_by_annotations(json_object_get(bundle, "annotations"), object);
	}
	if (!is_named(object))
		describe_by_docker(root_fd, id, object);
	describe_by_podman(root_fd, id, object);
}
