//! Removes assembly statements that have no instructions, which programs use to hold the optimiser back.
//!
//! ```text
//! __asm__("" : "=r"(y) : "0"(x));          y = x;
//! __asm__("" ::: "memory");          =>    mem_fence(...);
//! ```

use weft_llvm::{Assembly, AtomicOrdering, Builder, TypeKind, Value};

use super::calls::coercion;

struct Output<'c> {
    /// Where it goes, unless it is part of the call's result.
    address: Option<Value<'c>>,
    /// The input that is tied to it.
    value: Option<Value<'c>>,
}

pub fn remove_empty<'c>(builder: &Builder<'c>, call: Value<'c>) -> Option<()> {
    let Assembly { text, constraints, .. } = call.assembly()?;
    if !text.trim().is_empty() {
        return None;
    }
    let outputs = outputs(call, &constraints)?;
    let ty = call.type_of();
    let is_struct = ty.kind() == TypeKind::LLVMStructTypeKind;
    let types = if is_struct { ty.parts() } else { vec![ty] };
    let returned = outputs.iter().filter(|output| output.address.is_none());
    // An output that no input is tied to may have any value.
    let values: Vec<_> = returned.zip(&types).map(|(output, ty)| output.value.unwrap_or_else(|| ty.zero())).collect();
    let casts: Vec<_> =
        values.iter().zip(&types).map(|(value, &ty)| coercion(value.type_of(), ty)).collect::<Option<_>>()?;

    for output in &outputs {
        if let Some((address, value)) = output.address.zip(output.value) {
            builder.store(address, value, 1);
        }
    }
    if constraints.contains("~{memory}") {
        builder.fence(AtomicOrdering::LLVMAtomicOrderingAcquireRelease);
    }
    let mut result = None;
    for (index, (value, cast)) in values.into_iter().zip(casts).enumerate() {
        let part = builder.cast(cast, value, types[index]);
        result = Some(if is_struct {
            builder.insert_field(result.unwrap_or(ty.poison()), part, index as u32)
        } else {
            part
        });
    }
    match result {
        Some(result) => call.replace_with(result),
        None => call.erase(),
    }
    Some(())
}

/// Reads constraints such as `=r,=*m,0,~{memory}`. An input or an output through memory takes the next argument.
fn outputs<'c>(call: Value<'c>, constraints: &str) -> Option<Vec<Output<'c>>> {
    let mut arguments = call.arguments();
    let mut outputs = Vec::new();
    for constraint in constraints.split(',').filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'))
    {
        if constraint.starts_with('=') {
            let address = if constraint.contains('*') { Some(arguments.next()?) } else { None };
            outputs.push(Output { address, value: None });
            continue;
        }
        let input = arguments.next()?;
        let first_alternative = constraint.split('|').next()?;
        if let Ok(tied) = first_alternative.parse::<usize>() {
            outputs.get_mut(tied)?.value = Some(input);
        }
    }
    Some(outputs)
}
