#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace rondo {

/// Why the host cannot read this address, such as a GPU's; null if it can, or if the kernel will not say.
inline const char* host_misplacement(const void* pointer) {
    char byte = 0;
    const iovec into{&byte, 1};
    const iovec from{const_cast<void*>(pointer), 1};
    const bool unreadable = process_vm_readv(getpid(), &into, 1, &from, 1, 0) < 0 && errno == EFAULT;
    return unreadable ? "expected host memory, got an address that the host cannot read" : nullptr;
}

}  // namespace rondo
