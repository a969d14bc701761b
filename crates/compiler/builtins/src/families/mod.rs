//! The generated built-ins, a family to a file.

mod async_copy;
mod atomic;
mod block;
mod clock;
mod convert;
mod image;
mod integer;
mod math;
pub mod printf;
mod reduction;
mod relational;
mod sub_group;
mod vector_data;
mod work_group;
mod work_item;

use crate::builder::{Builder, Function, Value};
use crate::signature::Signature;

/// Writes a function's body from its signature and arguments, and gives its result, if the function is its own.
type Family = fn(&Builder, &Signature, &[Value]) -> Option<Value>;

const FAMILIES: [Family; 14] = [
    work_item::define,
    integer::define,
    relational::define,
    convert::define,
    vector_data::define,
    atomic::define,
    async_copy::define,
    block::define,
    image::define,
    sub_group::define,
    work_group::define,
    clock::define,
    printf::define,
    math::define,
];

pub fn generate(symbol: &str) -> Option<Function> {
    let signature =
        Signature::parse(symbol).or_else(|| work_item::unmangled(symbol)).or_else(|| printf::signature(symbol))?;
    FAMILIES.iter().find_map(|family| {
        let builder = Builder::default();
        let parameters: Vec<_> = signature.parameters.iter().map(|parameter| builder.register(parameter.ty)).collect();
        let result = family(&builder, &signature, &parameters)?;
        Some(builder.finish(symbol, &parameters, result))
    })
}
