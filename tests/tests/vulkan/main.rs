//! The Vulkan back end, on Mesa's lavapipe and under the validation layers.

mod differential;
mod discovery;
mod launches;
mod lavapipe;
mod refusals;
mod transfers;
