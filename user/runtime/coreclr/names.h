/* Spells a method of an assembly's file as Environment.StackTrace does. */
#pragma once

#include "ecma/assembly.h"

/* Such as "Shop.Orders.Import[T](String file)", malloc'ed. NULL if the metadata is damaged. */
char *clr_method_name(const struct assembly *assembly, uint32_t method);
