/* Attaching this makes the kernel build a trampoline. */
SEC("fentry/do_unlinkat")
int on_entry(void *ctx)
{
	return 0;
}
