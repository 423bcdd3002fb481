/*
 * A workload whose system calls are known: call_getppid COUNT [STEP...] calls getppid COUNT times
 * at each "here" (the default), and in each task that a step starts.
 *
 *   here         in this thread
 *   thread       in a new thread
 *   child        in a child, and in that one's child
 *   orphan       in a grandchild whose parent has gone
 *   exec-thread  a second thread execs this program with the remaining steps
 *   wait         prints "ready", and waits for a line or the end on standard input
 *   wait-thread  as wait and then thread, but the thread exists before the wait
 *   time         many times over, and prints the nanoseconds a call took in the quickest round
 *   forever      in this thread, until it is killed
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

static char *count;
static char **steps;

/* Tests put probes on it. */
__attribute__((noinline)) static void here(void)
{
	for (long left = strtol(count, NULL, 10); left > 0; left--)
		syscall(SYS_getppid);
}

static void wait_for_input(void)
{
	char c;

	puts("ready");
	fflush(stdout);
	while (read(STDIN_FILENO, &c, 1) == 1 && c != '\n')
		;
}

static void *call(void *after_input)
{
	if (after_input)
		wait_for_input();
	here();
	return NULL;
}

static void *exec_rest(void *unused HR_UNUSED)
{
	steps[0] = count;
	execv("/proc/thread-self/exe", steps - 1);
	abort();
}

static void in_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, argument))
		abort();
	pthread_join(thread, NULL);
}

static void thread(void)
{
	in_thread(call, NULL);
}

static void wait_thread(void)
{
	in_thread(call, count);
}

static void exec_thread(void)
{
	in_thread(exec_rest, NULL);
}

static void child(void)
{
	if (!fork()) {
		fork();
		here();
		wait(NULL);
		_exit(0);
	}
	wait(NULL);
}

static void orphan(void)
{
	int parent_gone[2], done[2];
	char c;

	if (pipe(done))
		abort();
	if (!fork()) {
		if (pipe(parent_gone) || fork())
			_exit(0);
		close(parent_gone[1]);
		if (!read(parent_gone[0], &c, 1))
			here();
		_exit(0);
	}
	close(done[1]);
	if (!read(done[0], &c, 1))
		wait(NULL);
}

/* A round is short enough that some escape all noise. */
static void time_calls(void)
{
	uint64_t quickest = UINT64_MAX;

	for (int round = 0; round < 500; round++) {
		uint64_t start = hr_now_ns();

		here();
		quickest = HR_MIN(quickest, hr_now_ns() - start);
	}
	printf("%.2f\n", quickest / strtod(count, NULL));
}

static void forever(void)
{
	for (;; usleep(1000))
		here();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} known[] = {
		{ "here", here },	{ "thread", thread },	    { "child", child },
		{ "orphan", orphan },	{ "wait", wait_for_input }, { "exec-thread", exec_thread },
		{ "forever", forever }, { "time", time_calls },	    { "wait-thread", wait_thread },
	};

	count = argv[1];
	if (argc == 2)
		here();
	for (steps = argv + 2; steps < argv + argc; steps++)
		HR_ARRAY_FOR_EACH(step, known)
			if (!strcmp(step->name, *steps))
				step->run();
	return argc < 2;
}
