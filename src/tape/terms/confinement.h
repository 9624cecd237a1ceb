// The names of what confines a process, as it records them when it starts. Each has a number as its value.
#pragma once

namespace ranktape::tape::confinement {

// These are identities, which mean something only beside those of other processes of the same host.
inline constexpr const char* kUserNamespace = "user namespace";
inline constexpr const char* kPidNamespace = "PID namespace";
inline constexpr const char* kIpcNamespace = "IPC namespace";
inline constexpr const char* kNetworkNamespace = "network namespace";
inline constexpr const char* kSharedMemory = "/dev/shm";

inline constexpr const char* kUser = "user id";
inline constexpr const char* kSeccompMode = "seccomp mode";
inline constexpr const char* kDumpable = "dumpable flag";
inline constexpr const char* kAddressSpaceLimit = "limit of address space";
inline constexpr const char* kFileSizeLimit = "limit of file size";
inline constexpr const char* kProcessLimit = "limit of processes";

}  // namespace ranktape::tape::confinement
