//! Gives C++'s objects of static storage their lifetimes: two hidden kernels construct and destroy them.
//!
//! ```text
//! llvm.global_ctors = [init]                        kernel constructor() { init(); }
//! void init() {                                     void init() { A(&a); register(0); }
//!     A(&a);                                  =>    kernel destructor() {
//!     __cxa_atexit(~A, &a);                             while (true) switch (next()) { case 0: ~A(&a); ... }
//! }                                                 }
//! ```
//!
//! This comes after linking, which joins the units' lists in their order.

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_program::{CONSTRUCTOR, DESTRUCTOR, Failure};

const AT_EXIT: &str = "__cxa_atexit";
const REGISTER: &str = "weft.destructors.register";
const NEXT: &str = "weft.destructors.next";

const ACQUIRE: &str = "__cxa_guard_acquire";
const AWAIT: &str = "weft.guard.await";

/// A `static` variable of a function is constructed by the first work-item to reach it, and the others wait. Its guard
/// is 0 before that, 2 meanwhile and then 1.
const GUARDS: &str = "
    define spir_func i32 @__cxa_guard_acquire(ptr addrspace(1) %guard) nounwind alwaysinline {
        %outcome = cmpxchg ptr addrspace(1) %guard, i32 0, i32 2 monotonic monotonic, align 4
        %is_first = extractvalue { i32, i1 } %outcome, 1
        %answer = zext i1 %is_first to i32
        ret i32 %answer
    }
    define spir_func void @__cxa_guard_release(ptr addrspace(1) %guard) nounwind alwaysinline {
        store atomic i32 1, ptr addrspace(1) %guard release, align 4
        ret void
    }
    define spir_func void @weft.guard.await(ptr addrspace(1) %guard) nounwind alwaysinline {
    entry:
        br label %look
    look:
        %state = load atomic i32, ptr addrspace(1) %guard acquire, align 4
        %is_made = icmp eq i32 %state, 1
        br i1 %is_made, label %done, label %look
    done:
        ret void
    }";

/// A stack of the objects that have been constructed, each at most once. They are numbered from 1, and 0 is its end.
fn destructor_stack(objects: usize) -> String {
    format!(
        "@weft.destructors.depth = internal addrspace(1) global i32 0, align 4
        @weft.destructors = internal addrspace(1) global [{slots} x i32] zeroinitializer, align 4
        define spir_func void @{REGISTER}(i32 %object) nounwind alwaysinline {{
            %before = atomicrmw add ptr addrspace(1) @weft.destructors.depth, i32 1 monotonic, align 4
            %after = add i32 %before, 1
            %depth = call i32 @llvm.umin.i32(i32 %after, i32 {objects})
            %slot = getelementptr i32, ptr addrspace(1) @weft.destructors, i32 %depth
            store i32 %object, ptr addrspace(1) %slot, align 4
            ret void
        }}
        define spir_func i32 @{NEXT}() nounwind alwaysinline {{
            %stored = load i32, ptr addrspace(1) @weft.destructors.depth, align 4
            %depth = call i32 @llvm.umin.i32(i32 %stored, i32 {objects})
            %rest = call i32 @llvm.usub.sat.i32(i32 %depth, i32 1)
            store i32 %rest, ptr addrspace(1) @weft.destructors.depth, align 4
            %slot = getelementptr i32, ptr addrspace(1) @weft.destructors, i32 %depth
            %object = load i32, ptr addrspace(1) %slot, align 4
            ret i32 %object
        }}",
        slots = objects + 1
    )
}

pub fn lower(module: &Module<'_>) -> Result<(), Failure> {
    if module.function(ACQUIRE).is_some_and(Value::is_declaration) {
        define_guards(module)?;
    }
    let builder = Builder::new(module.context());
    let constructors = take_list(module, "llvm.global_ctors");
    if !constructors.is_empty() {
        begin_kernel(module, &builder, CONSTRUCTOR)?;
        constructors.into_iter().for_each(|function| _ = builder.call(function, &[]));
        builder.ret(None);
    }
    let destructors = take_list(module, "llvm.global_dtors");
    let registrations = registrations(module)?;
    if !destructors.is_empty() || !registrations.is_empty() {
        let kernel = begin_kernel(module, &builder, DESTRUCTOR)?;
        if !registrations.is_empty() {
            destroy_registered(module, &builder, kernel, &registrations)?;
        }
        destructors.into_iter().rev().for_each(|function| _ = builder.call(function, &[]));
        builder.ret(None);
    }
    Ok(())
}

fn link(module: &Module<'_>, text: &str) -> Result<(), Failure> {
    Module::from_text(module.context(), text).and_then(|routines| module.link(routines)).map_err(Failure::new)
}

/// The others wait where their path has joined the first one's. In a GPU whose lanes run in lock step, a wait before that
/// would keep the first from ever running.
fn define_guards(module: &Module<'_>) -> Result<(), Failure> {
    materialize(module)?;
    link(module, GUARDS)?;
    let routine = |name| module.function(name).expect("the guards' text defines it");
    let builder = Builder::new(module.context());
    for call in routine(ACQUIRE).users().filter(|user| user.callee().is_some()) {
        // Clang branches on the answer at once: to the constructor, or past it.
        let [_, join] = call.block().successors().collect::<Vec<_>>()[..] else {
            return Err(Failure::new(format!("'{ACQUIRE}' is called in another way than C++ does")));
        };
        let first = join.instructions().find(|instruction| !instruction.is(Opcode::LLVMPHI));
        builder.before(first.expect("a block has a terminator"));
        builder.call(routine(AWAIT), &[call.operand(0)]);
    }
    Ok(())
}

fn materialize(module: &Module<'_>) -> Result<(), Failure> {
    if module.materialize() { Ok(()) } else { Err(Failure::new("the binary's code is damaged")) }
}

/// Erases one of LLVM's lists of functions, and returns them by rising priority.
fn take_list<'c>(module: &Module<'c>, name: &str) -> Vec<Value<'c>> {
    let Some(list) = module.variables().find(|variable| variable.name() == name) else { return Vec::new() };
    let entries = list.initializer().into_iter().flat_map(Value::operands);
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((entry.part(0)?.as_integer()?, entry.part(1)?))).collect();
    entries.sort_by_key(|&(priority, _)| priority);
    list.erase();
    entries.into_iter().map(|(_, function)| function).filter(|function| function.is_function()).collect()
}

fn begin_kernel<'c>(module: &Module<'c>, builder: &Builder<'c>, name: &str) -> Result<Value<'c>, Failure> {
    if module.function(name).is_some() {
        return Err(Failure::new(format!("the name '{name}' is reserved")));
    }
    let kernel = module.declare_function(name, module.context().void().function(&[]));
    kernel.make_kernel();
    builder.at_end(builder.add_block(kernel));
    Ok(kernel)
}

/// The calls that register a destructor for an object whose address is a constant, as all of clang's do.
fn registrations<'c>(module: &Module<'c>) -> Result<Vec<Value<'c>>, Failure> {
    let Some(at_exit) = module.function(AT_EXIT) else { return Ok(Vec::new()) };
    materialize(module)?;
    let is_registration = |call: &Value| {
        call.callee() == Some(at_exit)
            && call.arguments().count() == 3
            && call.operand(0).is_function()
            && call.operand(1).is_constant()
    };
    Ok(at_exit.users().filter(is_registration).collect())
}

/// Adds the loop that pops the stack, and makes each registration a push. The builder is left after the loop.
fn destroy_registered<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    kernel: Value<'c>,
    registrations: &[Value<'c>],
) -> Result<(), Failure> {
    link(module, &destructor_stack(registrations.len()))?;
    let routine = |name| module.function(name).expect("the stack's text defines it");
    let head = builder.add_block(kernel);
    builder.jump(head);
    let mut cases = Vec::new();
    for (number, &registration) in (1..).zip(registrations) {
        let case = builder.add_block(kernel);
        cases.push((number, case));
        builder.at_end(case);
        destroy(builder, registration.operand(0), registration.operand(1));
        builder.jump(head);

        let at_site = Builder::new(module.context());
        at_site.before(registration);
        at_site.call(routine(REGISTER), &[module.context().integer(32).constant(number)]);
        registration.replace_with(registration.type_of().zero());
    }
    let end = builder.add_block(kernel);
    builder.at_end(head);
    builder.switch(builder.call(routine(NEXT), &[]), &cases, end);
    builder.at_end(end);
    Ok(())
}

/// Clang has cast the object's address to the private space. It is null for a function that knows its object.
fn destroy<'c>(builder: &Builder<'c>, destructor: Value<'c>, mut object: Value<'c>) {
    if object.expression() == Some(Opcode::LLVMAddrSpaceCast) {
        object = object.operand(0);
    }
    let this = destructor.parameters().take(1).map(|parameter| match parameter.type_of() {
        ty if object.is_zero() => ty.zero(),
        ty => builder.cast(Opcode::LLVMAddrSpaceCast, object, ty),
    });
    builder.call(destructor, &this.collect::<Vec<_>>());
}
