//! The CPU device: how launches are shared among threads, the tiers of code, and what it takes from its process.

mod ranges;
