//! The way into generated code, which has the calling convention of ELF on every system.
//!
//! Windows grows a thread's stack only when its pages are touched in order, so the way in touches all that the code may
//! use. And it hands an exception only to frames within the stack's bounds, so those are widened for another stack.

use std::arch::naked_asm;

pub const OWN_STACK_LIMIT: u64 = 16 << 10;

const PAGE: u64 = 4 << 10;
/// The offsets of the stack's top and bottom in the thread's information block.
const STACK_BASE: usize = 8;
const STACK_LIMIT: usize = 16;

/// Calls the entry in rax on the stack in r9, if there is one.
///
/// # Safety
/// Only assembly can call it.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".seh_proc {own}",
        "push rbp",
        ".seh_pushreg rbp",
        "mov rbp, rsp",
        ".seh_setframe rbp, 0",
        ".seh_endprologue",
        "test r9, r9",
        "jnz 3f",
        "mov r10, -{page}",
        "2: test [rsp + r10], r10",
        "sub r10, {page}",
        "cmp r10, -{limit} - {page}",
        "jge 2b",
        "call rax",
        "leave",
        "ret",
        "3: mov r10, gs:[{base}]",
        "push r10",
        "push qword ptr gs:[{bottom}]",
        "cmp r10, r9",
        "cmovb r10, r9",
        "mov gs:[{base}], r10",
        "mov qword ptr gs:[{bottom}], 0",
        "mov rsp, r9",
        "call rax",
        "lea rsp, [rbp - 16]",
        "pop qword ptr gs:[{bottom}]",
        "pop qword ptr gs:[{base}]",
        "leave",
        "ret",
        ".seh_endproc",
        own = sym enter,
        page = const PAGE,
        limit = const OWN_STACK_LIMIT,
        base = const STACK_BASE,
        bottom = const STACK_LIMIT,
    )
}

/// The same, for the entry in x6 and the stack in x5. x18 holds the thread's information block.
///
/// # Safety
/// Only assembly can call it.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".seh_proc {own}",
        "stp x29, x30, [sp, #-16]!",
        ".seh_save_fplr_x 16",
        "mov x29, sp",
        ".seh_set_fp",
        ".seh_endprologue",
        "cbnz x5, 3f",
        "mov x9, #-{page}",
        "2: ldr xzr, [sp, x9]",
        "sub x9, x9, #{page}",
        "cmn x9, #{limit} + {page}",
        "b.ge 2b",
        "blr x6",
        "b 4f",
        "3: ldr x9, [x18, #{base}]",
        "ldr x10, [x18, #{bottom}]",
        "stp x9, x10, [sp, #-16]!",
        "cmp x9, x5",
        "csel x9, x5, x9, lo",
        "str x9, [x18, #{base}]",
        "str xzr, [x18, #{bottom}]",
        "mov sp, x5",
        "blr x6",
        "sub sp, x29, #16",
        "ldp x9, x10, [sp], #16",
        "str x9, [x18, #{base}]",
        "str x10, [x18, #{bottom}]",
        "4: ldp x29, x30, [sp], #16",
        "ret",
        ".seh_endproc",
        own = sym enter,
        page = const PAGE,
        limit = const OWN_STACK_LIMIT,
        base = const STACK_BASE,
        bottom = const STACK_LIMIT,
    )
}

/// Tells Windows that all the code before it keeps a frame pointer, so that a fault in a kernel reaches the
/// application's handler and its crash report.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub(super) struct UnwindTable {
    function: [u32; 3],
    information: [u8; 8],
}

#[cfg(target_arch = "x86_64")]
impl UnwindTable {
    /// For a table at this offset from the code's start.
    pub fn at(offset: u32) -> Self {
        const VERSION: u8 = 1;
        const RBP: u8 = 5;
        const PUSH_REGISTER: u8 = 0;
        const SET_FRAME_POINTER: u8 = 3;
        Self {
            function: [0, offset, offset + std::mem::offset_of!(Self, information) as u32],
            information: [VERSION, 0, 2, RBP, 0, SET_FRAME_POINTER, 0, RBP << 4 | PUSH_REGISTER],
        }
    }
}
