//! Calls: of functions, of the library's primitives, and of LLVM's intrinsics.

use weft_ir::{BinaryOp, CastOp, Flags, Intrinsic, Op, Predicate, ReduceOp, Type, Value, Values};
use weft_llvm as llvm;

use super::{Primitive, Purpose, body::FunctionImporter};
use crate::operations::{INTRINSICS, REDUCTIONS, from_llvm};

/// Intrinsics that only advise the optimiser.
const WITHOUT_EFFECT: &[&str] = &[
    "assume",
    "dbg.declare",
    "dbg.label",
    "dbg.value",
    "debugtrap",
    "donothing",
    "experimental.noalias.scope.decl",
    "invariant.end",
    "lifetime.end",
    "lifetime.start",
    "prefetch",
    "sideeffect",
    "stackrestore",
    "trap",
    "var.annotation",
];

/// LLVM's bits for the classes of floats, in the order of their patterns: zero, subnormal, normal, infinite, signalling
/// NaN and quiet NaN.
const POSITIVE_CLASSES: [u32; 6] = [6, 7, 8, 9, 0, 1];
const NEGATIVE_CLASSES: [u32; 6] = [5, 4, 3, 2, 0, 1];

impl<'c> FunctionImporter<'_, '_, 'c> {
    pub(super) fn call(&mut self, call: llvm::Value<'c>) -> Result<Values, String> {
        let callee = call.callee().filter(|callee| callee.is_function()).ok_or("a call needs a named function")?;
        if let Some(name) = callee.intrinsic_name() {
            return self.intrinsic(&name["llvm.".len()..], call);
        }
        let args = self.all(call.arguments())?;
        let results = self.types(call.type_of())?;
        let op = match callee.is_declaration().then(|| Primitive::named(&callee.name())).flatten() {
            Some(Primitive::Query(query)) => Op::Query(query),
            Some(Primitive::Barrier) => Op::Barrier,
            Some(Primitive::SubGroup(op)) => Op::SubGroup(op),
            Some(Primitive::Math(op)) => Op::Intrinsic(op, Flags::NONE),
            Some(Primitive::Clock(scope)) => Op::Clock(scope),
            Some(Primitive::Is(space)) => return Ok([self.points_into(args[0], space)][..].into()),
            Some(Primitive::Meet) => Op::Meet,
            Some(Primitive::Callback) => Op::Callback,
            Some(Primitive::Variable) => {
                self.declare_variable(call, args[0]);
                return Ok(Values::new());
            }
            Some(Primitive::Converge | Primitive::Hold) => return Ok(Values::new()),
            None => Op::Call(self.importer.function(callee)?),
        };
        Ok(self.builder.emit(op, &args, &results))
    }

    fn intrinsic(&mut self, name: &str, call: llvm::Value<'c>) -> Result<Values, String> {
        match name {
            _ if WITHOUT_EFFECT.contains(&name) => return Ok(Values::new()),
            "memcpy" | "memcpy.inline" => return self.bulk_access(Op::Copy, call),
            "memmove" => return self.bulk_access(Op::Move, call),
            "memset" | "memset.inline" => return self.bulk_access(Op::Fill, call),
            _ => {}
        }
        let args = self.all(call.arguments())?;
        if let Some(op) = name.strip_suffix(".with.overflow") {
            return Ok(self.with_overflow(op, args[0], args[1])[..].into());
        }
        let unsupported = || format!("the intrinsic llvm.{name} is not supported");
        let ty = *self.types(call.type_of())?.first().ok_or_else(unsupported)?;
        let builder = &mut self.builder;
        let plain = match name {
            "rint" | "nearbyint" => Some(Intrinsic::RoundEven),
            _ => from_llvm(INTRINSICS, name),
        };
        let result = match (name, plain) {
            (_, Some(op)) => builder.value(Op::Intrinsic(op, call.flags()), &args[..op.arity()], ty),
            ("expect" | "expect.with.probability" | "canonicalize" | "annotation" | "ptr.annotation", _) => args[0],
            ("arithmetic.fence", _) => args[0],
            ("is.constant" | "stacksave" | "invariant.start", _) => builder.int(ty, 0),
            ("objectsize", _) => builder.int(ty, if builder.is_zero(args[1]) { -1 } else { 0 }),
            ("fptosi.sat", _) => builder.cast(CastOp::FpToSiSat, args[0], ty),
            ("fptoui.sat", _) => builder.cast(CastOp::FpToUiSat, args[0], ty),
            ("ptrmask", _) => {
                let bits = builder.cast(CastOp::PtrToInt, args[0], builder.type_of(args[1]));
                let cleared = builder.not(args[1]);
                let excess = builder.binary(BinaryOp::And, bits, cleared);
                builder.offset(args[0], excess, -1)
            }
            ("scmp" | "ucmp", _) => {
                let less = if name == "scmp" { Predicate::Slt } else { Predicate::Ult };
                let [above, below] = [[args[1], args[0]], [args[0], args[1]]].map(|[a, b]| {
                    let holds = builder.compare(less, a, b);
                    builder.cast(CastOp::ZExt, holds, ty)
                });
                builder.binary(BinaryOp::Sub, above, below)
            }
            _ if name.starts_with("nvvm.") && self.importer.purpose == Purpose::Analysis => {
                args[1..].iter().fold(args[0], |sum, &arg| builder.binary(BinaryOp::FAdd, sum, arg))
            }
            ("minimum" | "maximum", _) => self.extremum(name == "minimum", args[0], args[1]),
            ("is.fpclass", _) => self.is_in_classes(args[0], call.operand(1).as_integer().unwrap_or(0)),
            _ => {
                let op = name.strip_prefix("vector.reduce.").and_then(|op| from_llvm(REDUCTIONS, op));
                self.reduce(op.ok_or_else(unsupported)?, &args)
            }
        };
        Ok([result][..].into())
    }

    fn reduce(&mut self, op: ReduceOp, args: &[Value]) -> Value {
        let builder = &mut self.builder;
        let vector = args[args.len() - 1];
        let ty = builder.type_of(vector);
        if args.len() == 1 {
            return if ty.is_vector() { builder.value(Op::Reduce(op), args, ty.element()) } else { vector };
        }
        // These have a first value, and a fixed order.
        let step = if op == ReduceOp::FAdd { BinaryOp::FAdd } else { BinaryOp::FMul };
        (0..ty.lanes()).fold(args[0], |total, lane| {
            let next = builder.extract(vector, lane);
            builder.binary(step, total, next)
        })
    }

    fn with_overflow(&mut self, op: &str, a: Value, b: Value) -> [Value; 2] {
        let builder = &mut self.builder;
        let bits = builder.type_of(a).lane_bits();
        let signed = op.starts_with('s');
        let kind = &op[1..];
        if kind == "mul" {
            let [a, b] = [a, b].map(|factor| builder.resize(factor, 2 * bits, signed));
            let exact = builder.binary(BinaryOp::Mul, a, b);
            let product = builder.resize(exact, bits, signed);
            let again = builder.resize(product, 2 * bits, signed);
            return [product, builder.compare(Predicate::Ne, exact, again)];
        }
        let adds = kind == "add";
        let result = builder.binary(if adds { BinaryOp::Add } else { BinaryOp::Sub }, a, b);
        let overflow = if signed {
            let fell = builder.compare(Predicate::Slt, result, a);
            let should_fall = builder.compare_immediate(if adds { Predicate::Slt } else { Predicate::Sgt }, b, 0);
            builder.binary(BinaryOp::Xor, fell, should_fall)
        } else if adds {
            builder.compare(Predicate::Ult, result, a)
        } else {
            builder.compare(Predicate::Ult, a, b)
        };
        [result, overflow]
    }

    fn float_bits(&mut self, value: Value) -> Value {
        let ty = self.builder.type_of(value);
        self.builder.cast(CastOp::Bitcast, value, Type::int(ty.lane_bits()).with_lanes(ty.lanes()))
    }

    /// The minimum or maximum that keeps a NaN, and orders the zeros.
    fn extremum(&mut self, least: bool, a: Value, b: Value) -> Value {
        let [a_bits, b_bits] = [a, b].map(|value| self.float_bits(value));
        let builder = &mut self.builder;
        let merged = builder.binary(if least { BinaryOp::Or } else { BinaryOp::And }, a_bits, b_bits);
        let merged = builder.cast(CastOp::Bitcast, merged, builder.type_of(a));
        let chosen = builder.intrinsic(if least { Intrinsic::MinNum } else { Intrinsic::MaxNum }, &[a, b]);
        let [equal, unordered] = [Predicate::FOeq, Predicate::FUno].map(|predicate| builder.compare(predicate, a, b));
        let number = builder.select(equal, merged, chosen);
        let nan = builder.binary(BinaryOp::FAdd, a, b);
        builder.select(unordered, nan, number)
    }

    /// `llvm.is.fpclass`. Each class is a range of bit patterns.
    fn is_in_classes(&mut self, value: Value, classes: u64) -> Value {
        let bits = self.float_bits(value);
        let builder = &mut self.builder;
        let ty = builder.type_of(bits);
        let fraction = match ty.lane_bits() {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let sign = 1i128 << (ty.lane_bits() - 1);
        let normal = 1i128 << fraction;
        let quiet = 1i128 << (fraction - 1);
        let infinity = sign - normal;
        let starts = [0, 1, normal, infinity, infinity + 1, infinity + quiet, sign];
        let positive = POSITIVE_CLASSES.map(|bit| classes >> bit & 1 != 0);
        let negative = NEGATIVE_CLASSES.map(|bit| classes >> bit & 1 != 0);
        let ignores_sign = positive == negative;
        let tested = if ignores_sign { builder.immediate(BinaryOp::And, bits, (sign - 1) as i64) } else { bits };
        let halves = if ignores_sign { &[(positive, 0)][..] } else { &[(positive, 0), (negative, sign)][..] };
        let mut ranges: Vec<[i128; 2]> = Vec::new();
        for (wanted, base) in halves {
            for at in (0..wanted.len()).filter(|&at| wanted[at]) {
                match ranges.last_mut() {
                    Some([_, end]) if *end == base + starts[at] => *end = base + starts[at + 1],
                    _ => ranges.push([base + starts[at], base + starts[at + 1]]),
                }
            }
        }
        let none = builder.int(Type::BOOL.with_lanes(ty.lanes()), 0);
        ranges.into_iter().fold(none, |found, [start, end]| {
            let distance = builder.immediate(BinaryOp::Sub, tested, start as i64);
            let inside = builder.compare_immediate(Predicate::Ule, distance, (end - start - 1) as i64);
            builder.binary(BinaryOp::Or, found, inside)
        })
    }
}
