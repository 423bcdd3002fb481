/* A struct of each class that x86-64 tells apart. With -DPEER_CODE, also the functions. */
#include <stdarg.h>

struct pair {
	long first, second;
};
struct floats {
	float x, y, z;
};
struct mixed {
	double weight;
	int count;
};
struct large {
	long values[5];
};
struct __attribute__((packed)) packed {
	char tag;
	int value;
};
union either {
	double real;
	long whole;
};

struct floats peer_floats(struct floats value, int factor);
struct mixed peer_apply(struct mixed (*function)(struct mixed), struct mixed value);
struct large peer_large(struct large value);
struct packed peer_packed(struct packed value);
union either peer_either(union either value);
long peer_crowded(long a, long b, long c, long d, long e, struct pair pair, long f);
double peer_variadic(int count, ...);

#ifdef PEER_CODE
struct floats peer_floats(struct floats value, int factor)
{
	return (struct floats){ value.z * factor, value.y * factor, value.x * factor };
}

struct mixed peer_apply(struct mixed (*function)(struct mixed), struct mixed value)
{
	return function(function(value));
}

struct large peer_large(struct large value)
{
	value.values[0] = value.values[4] * 10;
	return value;
}

struct packed peer_packed(struct packed value)
{
	return (struct packed){ value.tag + 1, -value.value };
}

union either peer_either(union either value)
{
	return (union either){ .real = value.real * 3 };
}

/* The pair does not fit in the one register that is left, but the argument after it does. */
long peer_crowded(long a, long b, long c, long d, long e, struct pair pair, long f)
{
	return a + b + c + d + e + pair.first * 100 + pair.second * 1000 + f * 10000;
}

double peer_variadic(int count, ...)
{
	double sum = 0;
	va_list args;

	va_start(args, count);
	while (count--) {
		struct mixed value = va_arg(args, struct mixed);

		sum += value.weight * value.count;
	}
	va_end(args);
	return sum;
}
#endif
