/*
 * Seeded calls of the packet helpers. With --engine=both, every return value and every packet must
 * be the same in the native engine as in the kernel.
 */
#include <stdlib.h>

#ifndef ROUNDS
#define ROUNDS 1000
#endif

struct {
	int verb;
	int offset;
	u32 size;
	u32 from;
	u32 to;
	u32 flags;
} call;

struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP);
	__uint(max_entries, 2);
	__type(key, u32);
	__type(value, u32);
} devices SEC(".maps");

static __always_inline u32 fold(u32 sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return ((sum & 0xffff) + (sum >> 16)) % 0xffff;
}

SEC("xdp")
int on_xdp(struct xdp_md *ctx)
{
	u32 words[2] = { call.from, call.to };

	switch (call.verb) {
	case 0:
		return bpf_xdp_adjust_head(ctx, call.offset);
	case 1:
		return bpf_xdp_adjust_tail(ctx, call.offset);
#ifdef WITH_METADATA /* which not every kernel allows */
	case 2:
		return bpf_xdp_adjust_meta(ctx, call.offset >> 3);
#endif
	case 3:
		return bpf_xdp_store_bytes(ctx, call.offset, words, 8);
	case 4:
		return bpf_xdp_load_bytes(ctx, call.offset, words, 8) + words[1];
	case 5:
		return fold(bpf_csum_diff(words, 4, words + 1, 4, call.size));
	case 6:
		return bpf_redirect(1, call.flags);
	case 7:
		return bpf_redirect_map(&devices, call.size % 3, call.flags);
	default:
		return bpf_xdp_get_buff_len(ctx) + ctx->ingress_ifindex * 10000;
	}
}

SEC("tc")
int on_tc(struct __sk_buff *skb)
{
	u32 words[2] = { call.from, call.to };

	switch (call.verb) {
	case 0:
		return bpf_skb_store_bytes(skb, call.offset, words, 8, call.flags);
	case 1:
		return bpf_skb_load_bytes(skb, call.offset, words, 8) + words[1];
	case 2:
		return bpf_skb_load_bytes_relative(skb, call.size, words, 8, call.flags) + words[1];
	case 3:
		return bpf_l3_csum_replace(skb, call.offset, call.flags ? call.from : 0, call.to,
					   call.flags);
	case 4:
		return bpf_l4_csum_replace(
			skb, call.offset, call.flags ? call.from : 0, call.to,
			call.flags | (call.size & (BPF_F_PSEUDO_HDR | BPF_F_MARK_MANGLED_0)));
	case 5:
		return bpf_skb_change_tail(skb, call.size, 0);
	case 6:
		return bpf_skb_change_head(skb, call.size + 1, 0);
	case 7:
		return bpf_skb_adjust_room(skb, call.offset >> 2, call.flags, 0);
	case 8:
		return bpf_skb_pull_data(skb, call.size);
	default:
		return skb->len + skb->protocol * 1000 + skb->pkt_type * 100 + skb->ifindex;
	}
}

unsigned long long load_half(void *skb, unsigned long long offset) asm("llvm.bpf.load.half");

SEC("socket")
int on_socket(struct __sk_buff *skb)
{
	return skb->len + load_half(skb, call.size);
}

static void call_many(const void *program, unsigned int seed)
{
	int changed = 0;

	for (int i = 0; i < ROUNDS; i++) {
		u8 packet[1024], before[sizeof(packet)];
		size_t length = 60 + rand_r(&seed) % 100, old = length;

		for (size_t at = 0; at < length; at++)
			packet[at] = rand_r(&seed);
		memcpy(packet + 12, (char *[]){ "\x08\x00", "\x86\xdd", "\x08\x06" }[i % 3], 2);
		memcpy(before, packet, length);
		call.verb = rand_r(&seed) % 10;
		call.offset = rand_r(&seed) % 460 - 260;
		call.size = rand_r(&seed) % 200;
		call.from = rand_r(&seed);
		call.to = rand_r(&seed);
		call.flags = rand_r(&seed) % 5;
		hookrec_run_packet(program, packet, &length, sizeof(packet));
		changed += length != old || memcmp(before, packet, length);
	}
	assert_true(changed > ROUNDS / 10);
}

SEC("perfhook:test")
void xdp_helpers(void)
{
	assert_int_equal(bpf_map_update_elem(&devices, &(u32){ 1 }, &(u32){ 1 }, BPF_ANY), 0);
	call_many(on_xdp, 1);
}

SEC("perfhook:test")
void tc_helpers(void)
{
	call_many(on_tc, 2);
}

SEC("perfhook:test")
void socket_filters(void)
{
	call_many(on_socket, 3);
}
