/* Allocates and sleeps in known ways, for the examples that use probes. */
#include <stdlib.h>
#include <unistd.h>

void *volatile kept;

__attribute__((noinline)) void leak_often(void)
{
	for (int i = 0; i < 7; i++)
		kept = malloc(3000);
}

__attribute__((noinline)) void leak_once(void)
{
	kept = realloc(calloc(10, 10), 5000);
}

__attribute__((noinline)) void stay_tidy(void)
{
	void *aligned;

	for (int i = 0; i < 20; i++)
		free(kept = malloc(40));
	if (!posix_memalign(&aligned, 64, 600))
		free(aligned);
}

__attribute__((noinline)) void nap(int depth)
{
	if (depth)
		nap(depth - 1);
	else
		usleep(20000);
}

int main(void)
{
	leak_often();
	leak_once();
	stay_tidy();
	for (int i = 0; i < 3; i++)
		nap(2);
	return 0;
}
