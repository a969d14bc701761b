//! The CUDA back end: its host side over a mock of libcuda, and on a real GPU what is particular to one.

mod gpu;
mod host_side;
