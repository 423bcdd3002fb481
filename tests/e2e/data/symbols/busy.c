/* Burns time in a BPF subprogram. */
unsigned long total;

static __attribute__((noinline)) unsigned long churn(unsigned long seed)
{
	for (int i = 0; i < 2000; i++)
		seed = seed * 6364136223846793005 + (seed >> 31); /* the hot line */
	return seed;
}

SEC("raw_tp/sys_enter")
int on_entry(void *ctx)
{
	if (hookrec_is_target())
		total = churn(total + 1);
	return 0;
}
