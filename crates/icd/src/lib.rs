//! The driver's C interface.
