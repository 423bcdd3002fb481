/* A hook that takes its time. */
volatile long turns;

SEC("perfhook:record_start")
void busy_hook(void)
{
	printf("%d\n", getpid());
	for (turns = 0; turns < 100000000; turns++)
		;
}
