/* <bpf/usdt.bpf.h> includes this, and must work where the kernel's headers are not installed. */
#if __has_include_next(<linux/errno.h>)
#include_next <linux/errno.h>
#endif
