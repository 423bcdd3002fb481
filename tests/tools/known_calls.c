/*
 * Does a known number of things for scripts to see:
 *   known_calls numbered COUNT [PAUSE_US]  getpriority(-1, N) for each N below COUNT
 *   known_calls working COUNT              the same, each after three other calls
 *   known_calls sleeps COUNT US            that many calls of clock_nanosleep()
 *   known_calls open FILE                  opens the path that FILE holds, from an untouched page
 *   known_calls nested COUNT               as numbered, from outer(), middle() and inner()
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAMED __attribute__((noinline, optnone))
#else
#define FRAMED __attribute__((noinline, optimize("O0", "no-omit-frame-pointer")))
#endif

static void pause_for(long microseconds)
{
	struct timespec time = { microseconds / 1000000, microseconds % 1000000 * 1000 };

	syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
}

/* libc has no frame pointers, so the call is made from here where that is easy. */
FRAMED static long inner(long number)
{
#ifdef __x86_64__
	long result = SYS_getpriority;

	__asm__ volatile("push %%rbx; syscall; pop %%rbx"
			 : "+a"(result)
			 : "D"(-1L), "S"(number)
			 : "rcx", "r11", "memory");
	return result;
#else
	return syscall(SYS_getpriority, -1L, number);
#endif
}

FRAMED static long middle(long number)
{
	return inner(number) + 1;
}

FRAMED static long outer(long number)
{
	return middle(number) + 1;
}

static int open_untouched(const char *file)
{
	const char *path = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, open(file, O_RDONLY), 0);

	return path == MAP_FAILED || syscall(SYS_openat, AT_FDCWD, path, O_RDONLY) < 0;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? atol(argv[2]) : 0, pause = argc > 3 ? atol(argv[3]) : 0;
	const char *mode = argc > 2 ? argv[1] : "";
	int working = !strcmp(mode, "working"), numbered = working || !strcmp(mode, "numbered");
	int nested = !strcmp(mode, "nested");

	if (!strcmp(mode, "open"))
		return open_untouched(argv[2]);
	if (!numbered && !nested && strcmp(mode, "sleeps"))
		return 2;
	for (long i = 0; i < count; i++) {
		for (int other = 0; working && other < 3; other++)
			syscall(SYS_getppid);
		if (numbered)
			syscall(SYS_getpriority, -1L, i);
		if (nested)
			outer(i);
		if (pause)
			pause_for(pause);
	}
	return 0;
}
