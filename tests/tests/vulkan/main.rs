//! The Vulkan back end, on Mesa's lavapipe and under the validation layers.

mod discovery;
mod launches;
mod lavapipe;
mod transfers;
