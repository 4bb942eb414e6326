// resolve HOST PORT: prints what getaddrinfo makes of them.
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct addrinfo *found;
    if (argc != 3 || getaddrinfo(argv[1], argv[2], NULL, &found) != 0)
        return 1;
    const struct sockaddr_in *v4 = (const void *)found->ai_addr;
    const struct sockaddr_in6 *v6 = (const void *)found->ai_addr;
    char text[INET6_ADDRSTRLEN];
    inet_ntop(found->ai_family, found->ai_family == AF_INET ? (const void *)&v4->sin_addr : &v6->sin6_addr,
              text, sizeof(text));
    printf("%s %d\n", text, ntohs(v4->sin_port));
    freeaddrinfo(found);
    return 0;
}
