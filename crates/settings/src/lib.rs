//! The table of WEFT_* variables.
