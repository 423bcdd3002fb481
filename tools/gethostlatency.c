/*
 * Shows each look-up of a host's name, and how long it takes.
 *
 *     $ hookrec -e gethostlatency getent ahosts localhost
 *     time          pid   comm    ms    found  host
 *     11:04:02.310  5301  getent  0.41  true   localhost
 *
 * It needs uprobes, and sees the programs that ask libc. Go's own resolver and c-ares do not.
 */
OPTION(unsigned int, min_ms, 0, "only look-ups that take at least so many milliseconds");

static __thread const char *asked;
static __thread u64 since;
static __thread bool gives_status; /* where the others give a pointer */

static void ask(u64 name, bool for_status)
{
	asked = (const char *)name;
	since = nsecs;
	gives_status = for_status;
}

ON("uprobe/libc:getaddrinfo")
{
	ask(arg0, true);
}

ON("uprobe/libc:gethostbyname?(2)")
{
	ask(arg0, false);
}

ON("uretprobe/libc:?(getaddrinfo|gethostbyname|gethostbyname2)")
{
	if (asked && nsecs - since >= min_ms * 1000000ull) {
		const char *time = hookrec_time_of_day(nsecs), *host = str(asked);
		double ms = (nsecs - since) / 1e6;
		bool found = gives_status ? !(int)retval : retval != 0;

		emit(time, pid, comm, ms, found, host);
	}
	asked = NULL;
}
