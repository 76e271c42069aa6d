#pragma once

/*
 * Leaves the process its standard input and error, and able only to compute, allocate, and read the
 * files that it is handed. Every other system call fails with EPERM. 0 or -errno.
 */
int sandbox_enter(void);
