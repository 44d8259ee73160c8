/* The release that this source is. */
#pragma once

#define JITSCOPE_VERSION "0.1.0"
