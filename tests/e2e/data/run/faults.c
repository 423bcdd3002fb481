/* Hooks that misbehave at the stage that -DSTALL or -DCRASH names. Each says that it began. */
#include <signal.h>

enum {
	NOWHERE,
	SETUP,
	START,
	INTERVAL,
	END
};
#ifndef STALL
#define STALL NOWHERE
#endif
#ifndef CRASH
#define CRASH NOWHERE
#endif
#ifndef RAISE
#define RAISE NOWHERE
#endif

static void stage(int which, const char *name)
{
	printf("%s\n", name);
	fflush(stdout);
	if (which == RAISE)
		raise(SIGTERM);
	if (which == CRASH)
		*(volatile int *)8 = 0;
	while (which == STALL)
		usleep(10000);
}

SEC("syscalls:sys_enter_getppid")
int keep_all(void *ctx)
{
	return 1;
}

SEC("perfhook:setup")
void on_setup(void)
{
	stage(SETUP, "setup");
}

SEC("perfhook:record_start")
void on_start(void)
{
	stage(START, "start");
}

SEC("perfhook:interval/50ms")
void on_interval(void)
{
	stage(INTERVAL, "interval");
}

SEC("perfhook:record_end")
void on_end(void)
{
	stage(END, "end");
}
