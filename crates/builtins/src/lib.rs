//! The OpenCL C library, written once for all devices.
