/* The name of this host. */
#pragma once

#include <jansson.h>

/* Sets `host`, unless names are redacted. In a pod, $JITSCOPE_HOST has the node's name. */
void host_describe(json_t *object);
