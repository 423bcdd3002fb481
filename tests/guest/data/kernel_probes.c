/* Watches `kernel_work` through every kind of kernel probe. -DADDRESS gives
 * generic_file_llseek_size's. */
char LICENSE[] SEC("license") = "Dual MIT/GPL";
long by_name, by_address, by_libbpf, returns, entries, exits, matches;
long offset_seen, whence_seen, result_seen, size_seen, failures;
char path_seen[32];

#define COUNT(counter) (counter += hookrec_is_target(), 0)

SEC("seek=generic_file_llseek_size offset whence")
int on_seek(void *ctx, int err, long offset, long whence)
{
	if (hookrec_is_target()) {
		offset_seen = offset;
		whence_seen = whence;
		failures += !!err;
	}
	return COUNT(by_name);
}

SEC("sought=generic_file_llseek_size%return $retval")
int on_sought(void *ctx, int err, long result)
{
	if (hookrec_is_target())
		result_seen = result;
	return 0;
}

SEC("open=do_sys_openat2 filename:string@user how->mode")
int on_open(void *ctx, int err, const char *path, long mode)
{
	if (hookrec_is_target() && mode == 0641)
		__builtin_memcpy(path_seen, path, sizeof(path_seen));
	return 0;
}

SEC("sync=vfs_fsync_range file->f_inode->i_size")
int on_sync(void *ctx, int err, long size)
{
	size_seen = size;
	return 0;
}

SEC("absolute=" ADDRESS)
int on_address(void *ctx)
{
	return COUNT(by_address);
}

SEC("several=generic_file_llseek*")
int on_match(void *ctx)
{
	return COUNT(matches);
}

SEC("kprobe/generic_file_llseek_size")
int on_kprobe(void *ctx)
{
	return COUNT(by_libbpf);
}

SEC("kretprobe/generic_file_llseek_size")
int on_kretprobe(void *ctx)
{
	return COUNT(returns);
}

SEC("fentry/generic_file_llseek_size")
int on_fentry(void *ctx)
{
	return COUNT(entries);
}

SEC("fexit/generic_file_llseek_size")
int on_fexit(void *ctx)
{
	return COUNT(exits);
}

SEC("perfhook:record_end")
void report(void *ctx)
{
	printf("hits %ld %ld %ld %ld %ld %ld %ld\n", by_name, by_address, matches, by_libbpf,
	       returns, entries, exits);
	printf("offset %ld whence %ld result %ld size %ld path %s failures %ld\n", offset_seen,
	       whence_seen, result_seen, size_seen, path_seen, failures);
}
