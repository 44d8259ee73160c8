/* The names of a container, from the files that containerd, CRI-O, podman and Docker keep. */
#pragma once

#include <jansson.h>

/*
 * Sets `container_name`, `image`, `pod` and `namespace`, as far as the files below `root_fd` tell
 * them. A file that is missing or damaged tells nothing.
 */
void container_describe(int root_fd, const char *id, json_t *object);
