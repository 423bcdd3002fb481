#include "../xdp_filter.c"

struct flow {
	const char *from;
	u8 protocol;
	u16 port;
	int vlan_tags;
	int option_words;
	u16 fragment_offset;
	int cut; /* bytes missing from the end */
};

static int verdict_on(struct flow flow)
{
	struct iphdr ip = { .version = 4,
			    .ihl = 5 + flow.option_words,
			    .protocol = flow.protocol ?: IPPROTO_TCP,
			    .frag_off = bpf_htons(flow.fragment_offset),
			    .saddr = inet_addr(flow.from ?: "192.0.2.1") };
	u16 frame[64] = { 0 }, *at = frame + 6;
	size_t length;

	for (int i = 0; i < flow.vlan_tags; i++, at += 2)
		*at = bpf_htons(i ? ETH_P_8021Q : ETH_P_8021AD);
	*at++ = bpf_htons(ETH_P_IP);
	memcpy(at, &ip, sizeof(ip));
	at += ip.ihl * 2;
	*at++ = bpf_htons(40000);
	*at++ = bpf_htons(flow.port);
	length = (at - frame) * sizeof(*at) - flow.cut;
	return hookrec_run_packet(filter, frame, &length, sizeof(frame));
}

#define VERDICT(...) verdict_on((struct flow){ __VA_ARGS__ })

SEC("perfhook:test")
void drops_what_comes_from_a_blocked_network(void)
{
	assert_true(add_rule("203.0.113.0/25"));
	assert_true(add_rule("198.51.100.7"));
	assert_int_equal(VERDICT(.from = "203.0.113.127"), XDP_DROP);
	assert_int_equal(VERDICT(.from = "203.0.113.128"), XDP_PASS);
	assert_int_equal(VERDICT(.from = "198.51.100.7", .protocol = IPPROTO_ICMP), XDP_DROP);
	assert_int_equal(VERDICT(.from = "198.51.100.6"), XDP_PASS);
	report();
	assert_string_equal(hookrec_output(), "2 passed, 2 dropped\n");
}

SEC("perfhook:test")
void drops_what_goes_to_a_closed_port(void)
{
	assert_true(add_rule("23"));
	assert_int_equal(VERDICT(.port = 23), XDP_DROP);
	assert_int_equal(VERDICT(.port = 23, .protocol = IPPROTO_UDP), XDP_DROP);
	assert_int_equal(VERDICT(.port = 23, .protocol = IPPROTO_ICMP), XDP_PASS);
	assert_int_equal(VERDICT(.port = 22), XDP_PASS);
}

SEC("perfhook:test")
void finds_the_port_behind_tags_and_options(void)
{
	assert_true(add_rule("23"));
	assert_int_equal(VERDICT(.port = 23, .vlan_tags = 2), XDP_DROP);
	assert_int_equal(VERDICT(.port = 23, .option_words = 10), XDP_DROP);
	assert_int_equal(VERDICT(.port = 23, .fragment_offset = 100), XDP_PASS);
}

SEC("perfhook:test")
void drops_broken_headers(void)
{
	assert_int_equal(VERDICT(.cut = 1), XDP_DROP);
	assert_int_equal(VERDICT(.cut = 10), XDP_DROP);
	assert_int_equal(VERDICT(.option_words = -1, .cut = -8), XDP_DROP);
}

SEC("perfhook:test")
void passes_other_protocols(void)
{
	u8 arp[42] = { [12] = 0x08, 0x06 };
	size_t length = sizeof(arp);

	assert_true(add_rule("0.0.0.0/0"));
	assert_int_equal(hookrec_run_packet(filter, arp, &length, sizeof(arp)), XDP_PASS);
}

SEC("perfhook:test")
void refuses_bad_rules(void)
{
	const char *bad[] = { "", "65536", "1.2.3", "1.2.3.4/33", "1.2.3.4/", "1.2.3.4-8", "http" };

	for (int i = 0; i < sizeof(bad) / sizeof(*bad); i++)
		if (add_rule(bad[i]))
			fail_msg("'%s' was taken", bad[i]);
}
