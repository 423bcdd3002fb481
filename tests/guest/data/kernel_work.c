/* Makes a few system calls with known arguments. */
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
	int fd = open("some-file", O_CREAT | O_WRONLY | O_DSYNC, 0641);

	if (write(fd, "twelve bytes", 12) != 12 || fdatasync(fd))
		return 1;
	for (int i = 1; i <= 5; i++)
		lseek(fd, -100 * i, SEEK_CUR);
	return 0;
}
