/*
 * Shows each TCP connection that a server accepts.
 *
 *     $ hookrec -e tcpaccept -p nginx
 *     time          pid   comm   remote     remote_port  local      port
 *     10:58:11.402  5130  nginx  10.0.0.17  51844        10.0.0.2   443
 *
 * It sees accept() and accept4(), and not io_uring.
 */
OPTION(unsigned short, to_port, 0, "only connections to this port");

ON("syscalls:sys_exit_?(accept|accept4)")
{
	if (args->ret < 0)
		return;

	struct socket *socket = curtask->files->fdt->fd[args->ret]->private_data;
	struct sock_common *ends = &socket->sk->__sk_common;
	u16 port = ends->skc_num, remote_port = bpf_ntohs(ends->skc_dport);
	int family = ends->skc_family;
	const char *time = hookrec_time_of_day(nsecs);
	const char *remote = hookrec_ip(family, family == AF_INET ? (void *)&ends->skc_daddr
								  : &ends->skc_v6_daddr);
	const char *local = hookrec_ip(family, family == AF_INET ? (void *)&ends->skc_rcv_saddr
								 : &ends->skc_v6_rcv_saddr);

	if ((family == AF_INET || family == AF_INET6) && (!to_port || port == to_port))
		emit(time, pid, comm, remote, remote_port, local, port);
}
