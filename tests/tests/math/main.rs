//! The math, common and geometric built-ins, against the host's arithmetic.

mod accuracy;
mod exact;
mod geometric;
mod loose;
mod real;
mod reference;
