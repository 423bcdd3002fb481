/*
 * Shows each TCP connection as it closes, with its owner, its traffic and its lifetime.
 *
 *     $ hookrec -e tcplife
 *     pid   comm  local      port   remote     remote_port  sent  received  ms
 *     5201  curl  127.0.0.1  51844  127.0.0.1  8080         78    10412     3.12
 *
 * It shows those that were connected or accepted during the run. Traffic is in bytes of data.
 */
OPTION(unsigned short, with_port, 0, "only connections that have this port at either end");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 65536);
	__type(key, u64);
	__type(
		value, struct owner {
			u64 since;
			int pid;
			char comm[16];
		});
} owners SEC(".maps");

static void claim(u64 socket)
{
	struct owner owner = { nsecs, pid };

	bpf_get_current_comm(owner.comm, sizeof(owner.comm));
	bpf_map_update_elem(&owners, &socket, &owner, BPF_ANY);
}

ON("syscalls:sys_exit_?(accept|accept4)")
{
	struct socket *socket =
		args->ret < 0 ? NULL : curtask->files->fdt->fd[args->ret]->private_data;

	if (socket && socket->sk->sk_protocol == IPPROTO_TCP)
		claim((u64)socket->sk);
}

ON_ALL("sock:inet_sock_set_state")
{
	struct tcp_sock *tcp = (struct tcp_sock *)args->skaddr;
	struct owner *owner = bpf_map_lookup_elem(&owners, &(u64){ (u64)tcp });
	u16 port = args->sport, remote_port = args->dport;

	if (args->newstate == TCP_SYN_SENT && args->protocol == IPPROTO_TCP && hookrec_is_target())
		claim((u64)tcp);
	if (args->newstate != TCP_CLOSE || !owner)
		return;

	const char *local = hookrec_ip(AF_INET6, args->saddr_v6);
	const char *remote = hookrec_ip(AF_INET6, args->daddr_v6);
	/* The peer's FIN counts as a byte. */
	u64 fin = tcp->inet_conn.icsk_inet.sk.__sk_common.skc_flags >> SOCK_DONE & 1;
	u64 sent = tcp->bytes_sent - tcp->bytes_retrans, received = tcp->bytes_received - fin;
	double ms = (nsecs - owner->since) / 1e6;

	if (args->oldstate != TCP_SYN_SENT &&
	    (!with_port || port == with_port || remote_port == with_port))
		emit(owner->pid, owner->comm, local, port, remote, remote_port, sent, received, ms);
	bpf_map_delete_elem(&owners, &(u64){ (u64)tcp });
}
