/*
 * Drops the IPv4 packets that come from some networks or go to some ports, and counts the verdicts.
 * A rule is a network or a TCP and UDP port.
 *
 *   hookrec -e examples/xdp_filter.c --interface eth0 --arg 203.0.113.0/24 --arg 23
 */
#define ETH_P_8021Q 0x8100
#define ETH_P_8021AD 0x88a8
#define FRAGMENT_OFFSET 0x1fff

struct network {
	u32 prefix_length;
	u32 address; /* in network byte order */
};

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1024);
	__type(key, struct network);
	__type(value, bool);
} networks SEC(".maps");

bool closed_ports[65536];

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, XDP_PASS + 1);
	__type(key, u32);
	__type(value, u64);
} verdicts SEC(".maps");

static u32 judge_ipv4(struct iphdr *ip, void *end)
{
	struct network source;
	u16 *ports;

	if ((void *)(ip + 1) > end || ip->ihl < 5)
		return XDP_DROP;
	source = (struct network){ 32, ip->saddr };
	if (bpf_map_lookup_elem(&networks, &source))
		return XDP_DROP;
	/* Only the first fragment has the ports, and the rest are useless without it. */
	if ((ip->protocol != IPPROTO_TCP && ip->protocol != IPPROTO_UDP) ||
	    (bpf_ntohs(ip->frag_off) & FRAGMENT_OFFSET))
		return XDP_PASS;
	ports = (void *)ip + ip->ihl * 4;
	if ((void *)(ports + 2) > end)
		return XDP_DROP;
	return closed_ports[bpf_ntohs(ports[1])] ? XDP_DROP : XDP_PASS;
}

static u32 judge(void *start, void *end)
{
	u16 *type = start + 12;

	for (int tags = 0; tags <= 2 && (void *)(type + 1) <= end; tags++, type += 2) {
		if (*type == bpf_htons(ETH_P_IP))
			return judge_ipv4((void *)(type + 1), end);
		if (*type != bpf_htons(ETH_P_8021Q) && *type != bpf_htons(ETH_P_8021AD))
			break;
	}
	return XDP_PASS;
}

SEC("xdp")
int filter(struct xdp_md *ctx)
{
	u32 verdict = judge((void *)(long)ctx->data, (void *)(long)ctx->data_end);
	u64 *count = bpf_map_lookup_elem(&verdicts, &verdict);

	if (count)
		++*count;
	return verdict;
}

static bool add_rule(const char *rule)
{
	struct network network = { .prefix_length = 32 };
	char address[16], extra;
	unsigned int port;
	int fields;

	if (sscanf(rule, "%5u%c", &port, &extra) == 1)
		return port < 65536 && (closed_ports[port] = true);
	fields = sscanf(rule, "%15[0-9.]%c%2u%c", address, &extra, &network.prefix_length, &extra);
	return (fields == 1 || (fields == 3 && extra == '/')) &&
	       inet_pton(AF_INET, address, &network.address) == 1 &&
	       !bpf_map_update_elem(&networks, &network, &(bool){ true }, BPF_ANY);
}

static char **rules;

SEC("perfhook:setup")
void remember_rules(void *ctx, int argc, char **argv)
{
	rules = argv + 1;
}

/* The maps exist from here on. */
SEC("perfhook:record_start")
void add_rules(void)
{
	for (; *rules; rules++) {
		if (!add_rule(*rules)) {
			fprintf(stderr, "'%s' is no port, address or network\n", *rules);
			hookrec_exit(2);
		}
	}
}

SEC("perfhook:record_end")
void report(void)
{
	u64 passed = 0, dropped = 0;

	hookrec_map_sum(&verdicts, &(u32){ XDP_PASS }, &passed);
	hookrec_map_sum(&verdicts, &(u32){ XDP_DROP }, &dropped);
	printf("%llu passed, %llu dropped\n", passed, dropped);
}
