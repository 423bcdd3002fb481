/* Runs as a script and, built by the system's compiler, as a program. Both must print the same. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <complex.h>
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>

#include "calling_convention.h"

static void say(const char *format, ...)
{
	va_list args, again;
	char text[200];

	va_start(args, format);
	va_copy(again, args);
	vsnprintf(text, sizeof(text), format, args);
	printf("%s = ", text);
	vprintf(format, again);
	putchar('\n');
	va_end(again);
	va_end(args);
}

static double take_pairs(int count, va_list *args)
{
	double sum = 0;

	while (count--) {
		sum += va_arg(*args, int);
		sum += va_arg(*args, double);
	}
	return sum;
}

static double add_pairs(int count, ...)
{
	va_list args;
	double sum;

	va_start(args, count);
	sum = take_pairs(count, &args);
	va_end(args);
	return sum;
}

static int descending(const void *a, const void *b)
{
	return *(const int *)b - *(const int *)a;
}

static struct mixed twice(struct mixed value)
{
	return (struct mixed){ value.weight * 2, value.count * 2 };
}

/* The peer is built by the system's compiler in both cases, so it keeps the host's convention. */
#define PEER(name) ((__typeof__(&name))dlsym(peer, #name))

static void call_peer(void *peer)
{
	struct floats floats = PEER(peer_floats)((struct floats){ 1.5f, 2.5f, 3.5f }, 2);
	struct mixed mixed = PEER(peer_apply)(twice, (struct mixed){ 0.25, 7 });
	struct large large = PEER(peer_large)((struct large){ { 1, 2, 3, 4, 5 } });
	struct packed packed = PEER(peer_packed)((struct packed){ 'a', 123456 });
	union either either = PEER(peer_either)((union either){ .real = 1.5 });

	printf("%g %g %g; %g %d; %ld %ld; %c %d; %g\n", floats.x, floats.y, floats.z, mixed.weight,
	       mixed.count, large.values[0], large.values[4], packed.tag, packed.value,
	       either.real);
	printf("%ld\n", PEER(peer_crowded)(1, 2, 3, 4, 5, (struct pair){ 6, 7 }, 8));
	printf("%g\n", PEER(peer_variadic)(2, (struct mixed){ 0.5, 1 }, (struct mixed){ 2.25, 3 }));
}

static void run(void)
{
	volatile double half = 0.5;
	volatile long double tiny = 1e-4000L;
	ldiv_t (*volatile divide)(long, long) = ldiv;
	double complex turned = cexp(half * I) * (half + 2 * I);
	int numbers[] = { 2, 9, 4 };
	struct sockaddr_in address;
	socklen_t size = sizeof(address);
	jmp_buf back;

	say("%d %s %.2f %ld %c %d %d %d %d %g %g", 1, "two", 3.0, 4L, '5', 6, 7, 8, 9, 1.5, 2.5);
	printf("%g\n", add_pairs(9, 1, .5, 2, .5, 3, .5, 4, .5, 5, .5, 6, .5, 7, .5, 8, .5, 9, .5));
	printf("%ld %ld %d %d\n", ldiv(47, 5).quot, divide(47, 5).rem, div(-7, 2).quot,
	       div(-7, 2).rem);
	puts(inet_ntoa(inet_makeaddr(10, 0x010203)));
	printf("%.6f %.6f %.6f %.3f\n", creal(turned), cimag(turned), cabs(turned),
	       cabsf(csqrtf(half - 4 * I)));
	printf("%.6f %.6f %Lg %.20Lf %zu\n", pow(2, half), atan2(half, 2), tiny * 3,
	       sqrtl(strtold("2", NULL)), sizeof(long double));
	qsort(numbers, 3, sizeof(*numbers), descending);
	printf("%d %d %d\n", numbers[0], numbers[1], numbers[2]);
	if (getsockname(-1, (struct sockaddr *)&address, &size))
		puts(strerror(errno));
	if (!setjmp(back))
		longjmp(back, 1);
	printf("%d\n", (int)(((__int128)1 << 100) / (long)(half * 6) >> 90));
	call_peer(dlopen("./peer.so", RTLD_NOW));
}

#ifdef __HOOKREC__
SEC("perfhook:record_start")
void start(void)
{
	run();
}
#ifdef HOT
/* With a hook that may run often, all are fully optimized, by another code generator. */
SEC("perfhook:sample")
void sample(void)
{
}
#endif
#else
int main(void)
{
	run();
	return 0;
}
#endif
