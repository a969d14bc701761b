// What the plug-in and the firmware say to each other over their link. A request and its bytes get a reply, and after a
// READ the bytes follow that.

#include <errno.h>
#include <stdint.h>
#include <sys/socket.h>

enum operation {
    GREET,
    ALLOCATE,
    FREE,
    WRITE,  // `size` bytes follow.
    READ,
    SEAL,   // Makes written memory executable.
    UNSEAL, // Frees such memory.
    RUN,    // A struct weft_run follows, and then its arguments.
};

struct request {
    uint64_t operation, address, size;
};

// The reply is one uint64_t: an address, or 1 where none is expected. This one says that memory is short.
enum { REFUSED = 0 };

static inline int send_all(int link, const void *bytes, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
        ssize_t sent = send(link, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return 0;
        done += sent < 0 ? 0 : sent;
    }
    return 1;
}

static inline int receive_all(int link, void *bytes, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
        ssize_t received = recv(link, (char *)bytes + done, size - done, 0);
        if (received == 0 || (received < 0 && errno != EINTR)) return 0;
        done += received < 0 ? 0 : received;
    }
    return 1;
}
