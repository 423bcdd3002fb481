/* A TCP congestion control named NAME, which only a socket that asks for it uses. */

#ifndef OPERATIONS
#define OPERATIONS ".struct_ops"
#endif

SEC("struct_ops/threshold")
unsigned int threshold(void *ctx)
{
	return 2;
}

SEC("struct_ops")
unsigned int undo(void *ctx)
{
	return 2;
}

SEC("struct_ops/avoid")
void avoid(void *ctx)
{
}

SEC(OPERATIONS)
struct tcp_congestion_ops control = {
	.ssthresh = (void *)threshold,
	.undo_cwnd = (void *)undo,
	.cong_avoid = (void *)avoid,
	.name = NAME,
};

char LICENSE[] SEC("license") = "Dual MIT/GPL";
