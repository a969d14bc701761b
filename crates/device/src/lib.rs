//! The trait that a back end fills.
