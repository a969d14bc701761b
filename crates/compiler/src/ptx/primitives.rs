//! The library's primitives other than the queries, written in LLVM's text over NVVM's intrinsics.

use weft_ir::{Intrinsic, ReduceOp, Space, SubGroupOp};

use super::WARP_SIZE;
use crate::{
    llvm::{Module, Type},
    prepare::Primitive,
};

/// `%active` is the mask of the warp's active lanes, and `%first` is the lane at which this sub-group starts.
fn lanes(size: u32) -> String {
    let start = WARP_SIZE - size;
    format!(
        "%active = call i32 @llvm.nvvm.activemask()
         %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
         %first = and i32 %lane, {start}\n"
    )
}

pub fn define(module: &Module, sub_group_size: u32) -> Result<(), String> {
    let mut text = String::new();
    for function in module.functions().filter(|function| function.is_declaration()) {
        let name = function.name();
        let (Some(primitive), Some(call)) = (Primitive::named(&name), function.users().next()) else { continue };
        if primitive == Primitive::Converge {
            continue;
        }
        let result = call.type_of();
        let parameters: Vec<_> =
            function.parameters().zip(0..).map(|(p, at)| format!("{:?} %p{at}", p.type_of())).collect();
        let body = body(primitive, result, sub_group_size).ok_or_else(|| format!("PTX has no '{name}'"))?;
        text +=
            &format!("define {result:?} @{name}({}) alwaysinline convergent {{\n{body}\n}}\n", parameters.join(", "));
    }
    if text.is_empty() {
        return Ok(());
    }
    let definitions = Module::from_text(module.context(), &text)?;
    module.link(definitions)
}

fn body(primitive: Primitive, result: Type, size: u32) -> Option<String> {
    let unary = |name: &str, of: &str| format!("%r = call {result:?} @llvm.nvvm.{name}({of} %p0)\nret {result:?} %r");
    Some(match primitive {
        Primitive::Barrier => "call void @llvm.nvvm.barrier0()\nret void".into(),
        Primitive::Is(Space::Local) => unary("isspacep.shared", "ptr"),
        Primitive::Is(Space::Private) => unary("isspacep.local", "ptr"),
        Primitive::Is(_) => unary("isspacep.global", "ptr"),
        Primitive::Math(Intrinsic::Rsqrt) => unary("rsqrt.approx.f", "float"),
        Primitive::Math(Intrinsic::RsqrtEstimate) => unary("rsqrt.approx.ftz.f", "float"),
        Primitive::Math(Intrinsic::RecipEstimate) => unary("rcp.approx.ftz.f", "float"),
        Primitive::SubGroup(operation) => {
            let rest = match operation {
                SubGroupOp::Barrier => "call void @llvm.nvvm.bar.warp.sync(i32 %active)\nret void".into(),
                SubGroupOp::Ballot => format!(
                    "%all = call i32 @llvm.nvvm.vote.ballot.sync(i32 %active, i1 %p0)
                     %shifted = lshr i32 %all, %first
                     %bits = and i32 %shifted, {}
                     %r = zext i32 %bits to i64
                     ret i64 %r",
                    u32::MAX >> (WARP_SIZE - size)
                ),
                SubGroupOp::Shuffle => shuffle("%r", result, "idx", "%p0", "%p1", size) + &format!("ret {result:?} %r"),
                SubGroupOp::Reduce(operation) => reduce(operation, result, size),
            };
            lanes(size) + &rest
        }
        Primitive::Query(_) | Primitive::Math(_) | Primitive::Converge => return None,
    })
}

/// Defines `name` as `value` in another lane of a segment of `size` lanes. A shuffle moves 32 bits at a time.
fn shuffle(name: &str, ty: Type, mode: &str, value: &str, lane: &str, size: u32) -> String {
    let bits = ty.bits().or(ty.float_bits()).unwrap_or(32);
    let control = (WARP_SIZE - size) << 8 | (WARP_SIZE - 1);
    let (widen, narrow) = if bits == 64 { ("bitcast", "bitcast") } else { ("zext", "trunc") };
    let mut text = format!(
        "{name}.bits = bitcast {ty:?} {value} to i{bits}
         {name}.long = {widen} i{bits} {name}.bits to i64
         {name}.0 = bitcast i64 {name}.long to <2 x i32>\n"
    );
    let words = bits.div_ceil(32);
    for (word, next) in (0..words).zip(1..) {
        text += &format!(
            "{name}.from{word} = extractelement <2 x i32> {name}.0, i32 {word}
             {name}.to{word} = call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 %active, i32 {name}.from{word}, i32 {lane}, i32 {control})
             {name}.{next} = insertelement <2 x i32> {name}.{word}, i32 {name}.to{word}, i32 {word}\n"
        );
    }
    text + &format!(
        "{name}.moved = bitcast <2 x i32> {name}.{words} to i64
         {name}.cut = {narrow} i64 {name}.moved to i{bits}
         {name} = bitcast i{bits} {name}.cut to {ty:?}\n"
    )
}

fn combine(name: &str, operation: ReduceOp, ty: Type, a: &str, b: &str) -> String {
    let call = |intrinsic: &str| format!("{name} = call {ty:?} @llvm.{intrinsic}({ty:?} {a}, {ty:?} {b})\n");
    match operation.name() {
        "fmin" => call("minnum"),
        "fmax" => call("maxnum"),
        word @ ("smin" | "smax" | "umin" | "umax") => call(word),
        word => format!("{name} = {word} {ty:?} {a}, {b}\n"),
    }
}

/// A full warp takes a butterfly. Any other visits its active lanes in turn.
fn reduce(operation: ReduceOp, ty: Type, size: u32) -> String {
    let mut text =
        "%full = icmp eq i32 %active, -1\nbr i1 %full, label %butterfly, label %start\nbutterfly:\n".to_owned();
    let mut sum = "%p0".to_owned();
    for distance in (0..size.ilog2()).rev().map(|step| 1u32 << step) {
        let (other, next) = (format!("%other{distance}"), format!("%sum{distance}"));
        text += &shuffle(&other, ty, "bfly", &sum, &distance.to_string(), WARP_SIZE);
        text += &combine(&next, operation, ty, &sum, &other);
        sum = next;
    }
    let (fetch, add) = (
        shuffle("%value", ty, "idx", "%p0", "%source", WARP_SIZE),
        combine("%both", operation, ty, "%total", "%value"),
    );
    let start = WARP_SIZE - size;
    text + &format!(
        "ret {ty:?} {sum}
         start:
         br label %visit
         visit:
         %left = phi i32 [%active, %start], [%rest, %visit]
         %total = phi {ty:?} [%p0, %start], [%kept, %visit]
         %begun = phi i1 [false, %start], [%has_begun, %visit]
         %source = call i32 @llvm.cttz.i32(i32 %left, i1 true)
         {fetch}{add}
         %its_first = and i32 %source, {start}
         %counts = icmp eq i32 %its_first, %first
         %with = select i1 %begun, {ty:?} %both, {ty:?} %value
         %kept = select i1 %counts, {ty:?} %with, {ty:?} %total
         %has_begun = or i1 %begun, %counts
         %less = add i32 %left, -1
         %rest = and i32 %left, %less
         %more = icmp ne i32 %rest, 0
         br i1 %more, label %visit, label %done
         done:
         ret {ty:?} %kept"
    )
}
