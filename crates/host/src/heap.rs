//! Tunes the C library's allocator.
#![allow(unsafe_code)]

/// glibc gives each thread a heap of its own, and so keeps what every short-lived one has freed.
/// Call this before any thread starts.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes numbers only.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
