/* A program to probe, whose every value is known. Tests find lines by the marks in comments. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

struct header {
	short kind;
	unsigned char bytes[4];
};

struct request {
	long id;
	int size;
	signed char delta;
	unsigned int ready : 1;
	int level : 5;
	unsigned long wide : 40;
	union {
		unsigned short port;
		long other;
	};
	struct header *header;
	char name[8];
	const char *path;
	int grid[2][3];
};

struct pair {
	long first;
	int second;
};

volatile long sink;
int generation = 1;

KEEP int handle(struct request *req, int flags)
{
	int doubled = flags * 2;

	sink = doubled;
	sink = req ? req->size : 0; /* mark: body */
	return doubled - 1000;
}

KEEP long many(char a, short b, double ratio, int c, long d, unsigned char e, unsigned int f, int g,
	       long h)
{
	return a + b + (long)ratio + c + d + e + f + g + h;
}

KEEP long by_value(struct pair pair, int after)
{
	return pair.first * pair.second + after;
}

static inline __attribute__((always_inline)) void scale(long amount)
{
	amount *= 3;
	sink = amount; /* mark: inlined */
}

KEEP void first_user(long x)
{
	scale(x);
}

KEEP void second_user(long unused, long y)
{
	sink = unused;
	scale(y);
}

/* Its first statement is a loop's head, so a probe just past the prologue would count each turn. */
KEEP __attribute__((patchable_function_entry(1))) void spin(int turns)
{
	do {
		sink++;
	} while (--turns);
}

KEEP void forgetful(int seed)
{
	int lost = rand();

	(void)lost;
	srand(seed);
	sink = rand(); /* mark: forgotten */
}

int main(int argc, char **argv)
{
	struct header header = { -7, { 1, 2, 250, 4 } };
	struct request request = {
		.id = 1L << 40,
		.size = -4096,
		.delta = -3,
		.ready = 1,
		.level = -9,
		.wide = 0xfedcba9876,
		.port = 65000,
		.header = &header,
		.name = "alpha",
		.path = strdup("/some/path"),
		.grid = { { 1, 2, 3 }, { 4, 5, -6 } },
	};
	int calls = argc > 1 ? atoi(argv[1]) : 1;

	generation = -77;
	if (argc > 2 && fork() > 0)
		wait(NULL);
	for (int i = 0; i < calls; i++)
		sink = handle(&request, -5 - i);
	sink = handle(NULL, 9);
	sink = many(-1, -2, 1.5, -3, -4, 200, 4000000000u, -7, -8);
	sink = by_value((struct pair){ 11, -12 }, 13);
	first_user(100);
	second_user(0, 200);
	spin(5 + (argc > 9));
	forgetful(1);
	return 0;
}
