/* Spends its time in an inlined function, under a signal handler, in libc, the PLT and the vdso. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(void)
{
	for (int i = 0; i < 20000; i++)
		sink += i;
}

static __attribute__((noinline)) void leaf(void)
{
	inner();
	sink++;
}

static __attribute__((noinline)) void middle(void)
{
	leaf();
	sink++;
}

static void handler(int number)
{
	middle();
	sink += number;
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

int main(void)
{
	static char words[300][8];
	struct timespec now;

	signal(SIGUSR1, handler);
	while (clock() < CLOCKS_PER_SEC / 8) {
		middle();
		raise(SIGUSR1);
		qsort(words, 300, sizeof(*words), compare);
		for (int i = 0; i < 1000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
	return 0;
}
