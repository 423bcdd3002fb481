/* A USDT marker, demo:ping, that runs only while its semaphore says that someone listens. */
__attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short listeners;

void ping(long value)
{
	if (listeners)
		__asm__ volatile("1: nop\n"
				 ".pushsection .note.stapsdt, \"\", @note\n"
				 ".balign 4\n"
				 ".4byte 8, 3f - 2f, 3\n"
				 ".asciz \"stapsdt\"\n"
				 "2: .8byte 1b, 0, listeners\n"
				 ".asciz \"demo\", \"ping\", \"-8@%0\"\n"
				 "3: .balign 4\n"
				 ".popsection" ::"r"(value));
}
