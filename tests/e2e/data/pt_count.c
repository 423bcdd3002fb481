/* Counts decoded samples, and those among them that branch. */
static long samples, branches;

SEC("perfhook:sample")
void count(void *ctx, const struct hookrec_sample *sample)
{
	samples++;
	branches += sample->addr != 0;
}

SEC("perfhook:record_end")
void show(void *ctx)
{
	printf("%ld samples, %ld with a target\n", samples, branches);
}
