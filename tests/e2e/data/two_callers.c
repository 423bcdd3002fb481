/* Spends a fixed amount of CPU time in spin(): three parts under heavy(), and one under light(). */
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void mix(unsigned long value)
{
	sink = sink * 31 + value;
}

__attribute__((noinline)) static void spin(long milliseconds)
{
	clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000;

	while (clock() < end) {
		for (unsigned long i = 0; i < 200000; i++)
			mix(i); /* the hot line */
	}
}

__attribute__((noinline)) static void heavy(void)
{
	spin(150);
	sink++;
}

__attribute__((noinline)) static void light(void)
{
	spin(50);
	sink++;
}

int main(void)
{
	if (!fork()) {
		light();
		_exit(0);
	}
	heavy();
	return wait(NULL) < 0;
}
