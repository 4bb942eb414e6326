// A perfd that speaks protocol version 99. It has a session, which is a child, while the file `busy` exists.
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    static const char reply[] = {0, 0, 0, 6, /* id */ 0x08, 1, /* hello */ 0x22, 2, 0x08, 99};
    if (fork() == 0) {
        while (access("/data/local/tmp/busy", F_OK) == 0)
            usleep(50000);
        return 0;
    }
    struct sockaddr_un address = {AF_UNIX, "\0perfd"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 6) < 0 ||
        listen(listener, 8) < 0)
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        char request[64];
        waitpid(-1, NULL, WNOHANG);
        if (read(client, request, sizeof request) > 0)
            send(client, reply, sizeof reply, MSG_NOSIGNAL);
    }
    return 1;
}
