//! Gets the reply to a request.

use crate::{
    Failure,
    protocol::{Reply, Request},
};

pub fn ask(_: &Request<'_>) -> Result<Reply, Failure> {
    Err(Failure::new("this build of Weft has no compiler"))
}

pub fn warm_up() {}
