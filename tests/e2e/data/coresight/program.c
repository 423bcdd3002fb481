/* A freestanding arm64 program with recursion, indirect calls, a jump table and system calls. */
static volatile unsigned int sink = 1;

static __attribute__((noinline)) void enter_kernel(long number)
{
	register long x8 __asm__("x8") = number;
	register long x0 __asm__("x0") = 0;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x8) : "memory");
}

static __attribute__((noinline)) int fibonacci(int n)
{
	int sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

	sink += sum;
	return sum;
}

static __attribute__((noinline)) int choose(int n)
{
	switch (n % 6) {
	case 0:
		return sink * 3;
	case 1:
		return sink ^= 0x55;
	case 2:
		return fibonacci(3) + 1;
	case 3:
		__asm__ volatile("isb");
		return 7;
	case 4:
		return sink >>= 1;
	}
	return 0;
}

static __attribute__((noinline)) int ask_pid(int n)
{
	enter_kernel(172);
	return n + sink;
}

static int (*volatile const actions[])(int) = { fibonacci, choose, choose, ask_pid };

void _start(void)
{
	for (unsigned int i = 0, random = 1; i < ROUNDS; i++) {
		random = random * 1103515245 + 12345;
		sink += actions[random >> 16 & 3](random >> 24 & 7);
	}
	enter_kernel(93);
}
