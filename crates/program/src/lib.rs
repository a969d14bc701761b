//! Compile requests, program binaries, the cache and the compiler's client.
