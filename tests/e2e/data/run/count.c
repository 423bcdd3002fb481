/* Counts getppid: in the target with -DTARGET, else wherever the program runs. */
#ifndef SECTION
#define SECTION "syscalls:sys_enter_getppid"
#endif
#ifndef RESULT
#define RESULT 0
#endif

unsigned long calls;

SEC(SECTION)
int count_getppid(void *ctx)
{
#ifdef TARGET
	if (!hookrec_is_target())
		return 0;
#endif
	unsigned long before = __sync_fetch_and_add(&calls, 1);

	(void)before;
	return RESULT;
}

SEC("perfhook:record_start")
void start(void)
{
	printf("start\n");
}

SEC("perfhook:record_end")
void end(void)
{
	printf("calls %lu\n", calls);
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
