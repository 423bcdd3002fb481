/* What JITted code gets from the system: libc, libm and the compiler's support routines. */
#pragma once

/* NULL if none of them has it. hookrec's other libraries are deliberately not searched. */
void *hr_libc_symbol(const char *name);

/* Runs what JITted code passed to atexit(), which must happen before that code is freed. */
void hr_libc_run_exit_handlers(void);
