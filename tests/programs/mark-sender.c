/* mark-sender SOCKET [PACKET]: talks to a capture as ptk-mark never would.
 * Prints the answer to the packet; without one, connects and stays silent. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	char answer[256] = "";

	snprintf(to.sun_path, sizeof(to.sun_path), "%s", argv[1]);
	if (connect(fd, &to, sizeof(to)) < 0)
		return 1;
	puts("connected");
	fflush(stdout);
	if (argc > 2)
		send(fd, argv[2], strlen(argv[2]), MSG_NOSIGNAL);
	recv(fd, answer, sizeof(answer) - 1, 0);
	puts(answer);
	return 0;
}
