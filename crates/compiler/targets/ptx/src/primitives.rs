//! The library's primitives other than the queries, written in LLVM's text over NVVM's intrinsics.
//!
//! ```text
//! declare void @__weft_barrier()    =>    define void @__weft_barrier() { call void @llvm.nvvm.barrier0() }
//! ```

use weft_abi::Variant;
use weft_import::Primitive;
use weft_ir::{ClockScope, Intrinsic, ReduceOp, Space, SubGroupOp};
use weft_llvm::{Builder, Module, Type, Value};

use crate::{Lowered, WARP_SIZE};

/// Those of `dp4a`, for which LLVM 19 has no intrinsic. The last is added to the dot product of the others.
const DOT_OPERANDS: &str = "$0, $1, $2, $3;";
const DOT_CONSTRAINTS: &str = "=r,r,r,r";

/// LLVM's intrinsic for `tex` counts as a store, which no load could pass.
const SAMPLE_TEXTURE: &str = "__weft_sample_texture";
const SAMPLE_TEXTURE_BODY: &str = r#"
    %all = call {float, float, float, float} asm "tex.2d.v4.f32.f32 {$0, $1, $2, $3}, [$4, {$5, $6}];",
        "=f,=f,=f,=f,l,f,f"(i64 %p0, float %p1, float %p2) nounwind willreturn memory(none)
    %x = extractvalue {float, float, float, float} %all, 0
    %y = extractvalue {float, float, float, float} %all, 1
    %z = extractvalue {float, float, float, float} %all, 2
    %w = extractvalue {float, float, float, float} %all, 3
    %one = insertelement <4 x float> poison, float %x, i32 0
    %two = insertelement <4 x float> %one, float %y, i32 1
    %three = insertelement <4 x float> %two, float %z, i32 2
    %four = insertelement <4 x float> %three, float %w, i32 3
    ret <4 x float> %four"#;

/// Ends the name of a sub-group operation that takes the mask of its lanes.
const AMONG: &str = ".among";
/// The lanes of the warp that are set aside for this sub-group, and those of them that hold a work-item.
const SEGMENT: &str = "__weft_segment";
const MEMBERS: &str = "__weft_members";

/// What stands for a sub-group operation's callee once the call has a mask, which lies within one sub-group.
pub fn among<'c>(module: &Module<'c>, call: Value<'c>) -> Value<'c> {
    let mask = module.context().integer(32);
    let parameters: Vec<_> = call.arguments().map(Value::type_of).chain([mask]).collect();
    let name = call.callee().expect("it is a call").name() + AMONG;
    let function = module.declare_function(&name, call.type_of().function(&parameters));
    function.add_attribute("convergent");
    function
}

/// Whether an instruction is one `dp4a`, as [`define`] writes it.
pub fn is_dot(instruction: Value) -> bool {
    instruction.assembly().is_some_and(|assembly| {
        let is_plain = assembly.constraints == DOT_CONSTRAINTS && !assembly.has_effects;
        is_plain
            && assembly
                .text
                .split_once(' ')
                .is_some_and(|(name, rest)| name.starts_with("dp4a.") && rest == DOT_OPERANDS)
    })
}

/// The mask of a work-item's whole sub-group. Only a group's last can be short.
pub fn members<'c>(module: &Module<'c>, builder: &Builder<'c>, variant: &Variant, size: u32) -> Value<'c> {
    let are_all_full = variant.group.is_some_and(|group| group.iter().product::<u32>().is_multiple_of(size));
    let signature = module.context().integer(32).function(&[]);
    builder.call(module.declare_function(if are_all_full { SEGMENT } else { MEMBERS }, signature), &[])
}

/// Defines `%first`, the lane at which this sub-group starts, and `%segment`.
fn segment(size: u32, variant: &Variant) -> String {
    let is_alone = variant.group.is_some_and(|group| group.iter().product::<u32>() <= size);
    let start = if is_alone { 0 } else { WARP_SIZE - size };
    let bits = u32::MAX >> (WARP_SIZE - size);
    format!(
        "%lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
         %first = and i32 %lane, {start}
         %segment = shl i32 {bits}, %first\n"
    )
}

/// Returns the lanes of `%segment` that come before the block's end.
const OCCUPIED: &str = "
    %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
    %height = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
    %depth = call i32 @llvm.nvvm.read.ptx.sreg.ntid.z()
    %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
    %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
    %area = mul i32 %width, %height
    %threads = mul i32 %area, %depth
    %rows_before = mul i32 %z, %height
    %row = add i32 %rows_before, %y
    %row_start = mul i32 %row, %width
    %thread = add i32 %row_start, %x
    %warp_start = sub i32 %thread, %lane
    %left = sub i32 %threads, %warp_start
    %absent = call i32 @llvm.usub.sat.i32(i32 32, i32 %left)
    %present = lshr i32 -1, %absent
    %members = and i32 %present, %segment
    ret i32 %members";

pub fn define(&mut Lowered { ref module, sub_group_size, variant, .. }: &mut Lowered) -> Result<(), String> {
    let segment = segment(sub_group_size, variant);
    let mut text = String::new();
    for function in module.declarations() {
        let name = function.name();
        let Some(result) = function.users().next().map(Value::type_of) else { continue };
        let mut parameters: Vec<_> =
            function.parameters().zip(0..).map(|(p, at)| format!("{:?} %p{at}", p.type_of())).collect();
        let plain_name = name.strip_suffix(AMONG);
        if plain_name.is_some() {
            parameters.pop();
            parameters.push("i32 %mask".into());
        }
        let body = match Primitive::named(plain_name.unwrap_or(&name)) {
            Some(primitive) if primitive.is_mark() => continue,
            Some(primitive) => {
                body(primitive, result, sub_group_size, &segment).ok_or_else(|| format!("PTX has no '{name}'"))?
            }
            None if name == SEGMENT => segment.clone() + "ret i32 %segment",
            None if name == MEMBERS => segment.clone() + OCCUPIED,
            None if name == SAMPLE_TEXTURE => SAMPLE_TEXTURE_BODY.into(),
            None => continue,
        };
        text +=
            &format!("define {result:?} @{name}({}) alwaysinline convergent {{\n{body}\n}}\n", parameters.join(", "));
    }
    if text.is_empty() {
        return Ok(());
    }
    let definitions = Module::from_text(module.context(), &text)?;
    module.link(definitions)
}

fn body(primitive: Primitive, result: Type, size: u32, segment: &str) -> Option<String> {
    let unary = |name: &str, of: &str| format!("%r = call {result:?} @llvm.nvvm.{name}({of} %p0)\nret {result:?} %r");
    let dot = |signs: &str| {
        let instruction = format!(r#"asm "dp4a.{signs} {DOT_OPERANDS}", "{DOT_CONSTRAINTS}""#);
        format!("%r = call i32 {instruction}(i32 %p0, i32 %p1, i32 0) nounwind willreturn memory(none)\nret i32 %r")
    };
    let clock = |register: &str| format!("%r = call i64 @llvm.nvvm.read.ptx.sreg.{register}()\nret i64 %r");
    Some(match primitive {
        Primitive::Math(Intrinsic::SDot) => dot("s32.s32"),
        Primitive::Math(Intrinsic::UDot) => dot("u32.u32"),
        Primitive::Math(Intrinsic::SUDot) => dot("s32.u32"),
        Primitive::Clock(ClockScope::Device) => clock("globaltimer"),
        Primitive::Clock(_) => clock("clock64"),
        Primitive::Barrier => "call void @llvm.nvvm.barrier0()\nret void".into(),
        Primitive::Is(Space::Local) => unary("isspacep.shared", "ptr"),
        Primitive::Is(Space::Private) => unary("isspacep.local", "ptr"),
        Primitive::Is(_) => unary("isspacep.global", "ptr"),
        Primitive::Math(Intrinsic::Rsqrt) => unary("rsqrt.approx.f", "float"),
        Primitive::Math(Intrinsic::RsqrtEstimate) => unary("rsqrt.approx.ftz.f", "float"),
        Primitive::Math(Intrinsic::RecipEstimate) => unary("rcp.approx.ftz.f", "float"),
        Primitive::SubGroup(operation) => {
            let rest = match operation {
                SubGroupOp::Barrier => "call void @llvm.nvvm.bar.warp.sync(i32 %mask)\nret void".into(),
                SubGroupOp::Ballot => "%all = call i32 @llvm.nvvm.vote.ballot.sync(i32 %mask, i1 %p0)
                     %own = and i32 %all, %mask
                     %bits = lshr i32 %own, %first
                     %r = zext i32 %bits to i64
                     ret i64 %r"
                    .into(),
                SubGroupOp::Shuffle => shuffle("%r", result, "idx", "%p0", "%p1", size) + &format!("ret {result:?} %r"),
                SubGroupOp::Reduce(operation) => reduce(operation, result, size),
            };
            segment.to_owned() + &rest
        }
        Primitive::Query(_) | Primitive::Math(_) | Primitive::Converge | Primitive::Meet | Primitive::Hold => {
            return None;
        }
        Primitive::Callback | Primitive::Variable => return None,
    })
}

/// Defines `name` as `value` in another lane of a segment of `size` lanes. A shuffle moves 32 bits at a time.
fn shuffle(name: &str, ty: Type, mode: &str, value: &str, lane: &str, size: u32) -> String {
    let bits = ty.bits().or(ty.float_bits()).unwrap_or(32);
    // As `shfl.sync` takes them: the bits of a lane that name its segment, and the last lane.
    let control = (WARP_SIZE - size) << 8 | (WARP_SIZE - 1);
    let widen = if bits == 64 { "bitcast" } else { "zext" };
    let narrow = if bits == 64 { "bitcast" } else { "trunc" };
    let mut text = format!(
        "{name}.bits = bitcast {ty:?} {value} to i{bits}
         {name}.long = {widen} i{bits} {name}.bits to i64
         {name}.0 = bitcast i64 {name}.long to <2 x i32>\n"
    );
    let words = bits.div_ceil(32);
    for (word, next) in (0..words).zip(1..) {
        text += &format!(
            "{name}.from{word} = extractelement <2 x i32> {name}.0, i32 {word}
             {name}.to{word} = call i32 @llvm.nvvm.shfl.sync.{mode}.i32(i32 %mask, i32 {name}.from{word}, i32 {lane}, i32 {control})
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

/// A full sub-group takes a butterfly. Any other set of lanes is visited in turn.
fn reduce(operation: ReduceOp, ty: Type, size: u32) -> String {
    let mut text =
        "%full = icmp eq i32 %mask, %segment\nbr i1 %full, label %butterfly, label %start\nbutterfly:\n".to_owned();
    let mut sum = "%p0".to_owned();
    for distance in (0..size.ilog2()).rev().map(|step| 1u32 << step) {
        let other = format!("%other{distance}");
        let next = format!("%sum{distance}");
        text += &shuffle(&other, ty, "bfly", &sum, &distance.to_string(), WARP_SIZE);
        text += &combine(&next, operation, ty, &sum, &other);
        sum = next;
    }
    let fetch = shuffle("%value", ty, "idx", "%p0", "%source", WARP_SIZE);
    let add = combine("%both", operation, ty, "%total", "%value");
    text + &format!(
        "ret {ty:?} {sum}
         start:
         br label %visit
         visit:
         %left = phi i32 [%mask, %start], [%rest, %visit]
         %total = phi {ty:?} [%p0, %start], [%kept, %visit]
         %source = call i32 @llvm.cttz.i32(i32 %left, i1 true)
         {fetch}{add}
         %is_first = icmp eq i32 %left, %mask
         %kept = select i1 %is_first, {ty:?} %value, {ty:?} %both
         %less = add i32 %left, -1
         %rest = and i32 %left, %less
         %more = icmp ne i32 %rest, 0
         br i1 %more, label %visit, label %done
         done:
         ret {ty:?} %kept"
    )
}
