/* Threads that work in the background. */
#pragma once

#include <pthread.h>

/* Starts one that takes no signal, since those are for the main thread. Gives 0 or an errno value.
 */
int hr_thread_start(pthread_t *thread, void *(*run)(void *), void *context);
/* For one that writes the output: a write that nobody reads ends the process, whoever makes it. */
void hr_thread_allow_broken_pipe(void);
