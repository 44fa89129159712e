/* Preloaded into every rank, it spoils what rank 1 receives over TCP, as TEST_FAULT says:
 *
 *   flip    one bit of each long read is wrong
 *   slow    reads run at 10 MB/s
 *   kill    the rank dies after 4 MiB
 *   stop    the rank stops after 4 MiB */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The middle of such a read is data, and no header. */
enum { LONG_READ = 16 << 10 };

static int is_set(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && strcmp(found, value) == 0;
}

/* A read has brought `bytes`, and began in a buffer with this much room. */
static void spoil(unsigned char *buffer, size_t room, ssize_t bytes) {
    static size_t total;
    if (bytes <= 0 || !is_set("PMI_RANK", "1")) return;
    size_t filled = (size_t)bytes < room ? (size_t)bytes : room;
    int late = __atomic_add_fetch(&total, bytes, __ATOMIC_RELAXED) > 4 << 20;

    if (is_set("TEST_FAULT", "flip") && filled >= LONG_READ) buffer[filled / 2] ^= 1;
    if (is_set("TEST_FAULT", "slow")) usleep(bytes / 10);
    if (is_set("TEST_FAULT", "kill") && late) raise(SIGKILL);
    if (is_set("TEST_FAULT", "stop") && late) raise(SIGSTOP);
}

ssize_t recv(int socket, void *buffer, size_t room, int flags) {
    __typeof__(&recv) real = dlsym(RTLD_NEXT, "recv");
    ssize_t bytes = real(socket, buffer, room, flags);
    spoil(buffer, room, bytes);
    return bytes;
}

ssize_t recvmsg(int socket, struct msghdr *message, int flags) {
    __typeof__(&recvmsg) real = dlsym(RTLD_NEXT, "recvmsg");
    ssize_t bytes = real(socket, message, flags);
    if (message->msg_iovlen != 0) spoil(message->msg_iov->iov_base, message->msg_iov->iov_len, bytes);
    return bytes;
}
