// Stands for an exception handler. Under qemu-user it runs up to its eret, and dies there.
	.text
	.globl	_text, vectors
	.type	vectors, %function
_text:
vectors:
	mov	x9, #3
	bl	handle
	eret
	.size	vectors, . - vectors

	.type	handle, %function
handle:
	subs	x9, x9, #1
	b.ne	handle
	ret
	.size	handle, . - handle
