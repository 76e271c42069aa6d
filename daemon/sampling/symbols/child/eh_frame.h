/* The bounds of functions, which even a stripped file has in its unwind tables. */
#pragma once

#include "daemon/sampling/symbols/child/elf_file.h"

typedef int function_visitor(void *context, uint64_t address, uint64_t size);

/* Stops at the visitor's first failure, and gives that. */
int eh_frame_visit(Elf *elf, function_visitor *visit, void *context);
