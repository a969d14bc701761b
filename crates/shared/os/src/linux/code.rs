//! The way into generated code, which has the calling convention of ELF on every system.

use std::arch::naked_asm;

/// The most of its thread's own stack that generated code may use.
pub const OWN_STACK_LIMIT: u64 = 16 << 10;

/// Names the instructions after it `__morestack`, in this object alone. gdb takes a caller whose frame lies below its
/// callee's for corrupt unless it has that name, and the other stack may lie on either side of the thread's own.
macro_rules! begin_change_of_stack {
    () => {
        ".type __morestack, %function\n__morestack:"
    };
}

macro_rules! end_change_of_stack {
    () => {
        ".size __morestack, . - __morestack"
    };
}

/// Calls the entry in rax on the stack in r9, if there is one. The other registers pass through. It is a function
/// so that it can tell a debugger the way back to the thread's own stack.
///
/// # Safety
/// Only assembly can call it.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        begin_change_of_stack!(),
        "test r9, r9",
        "cmovnz rsp, r9",
        "call rax",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        end_change_of_stack!(),
        ".cfi_endproc",
    )
}

/// The same, for the entry in x6 and the stack in x5.
///
/// # Safety
/// Only assembly can call it.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        "mov x29, sp",
        ".cfi_def_cfa x29, 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        begin_change_of_stack!(),
        "cmp x5, #0",
        "csel x5, x29, x5, eq",
        "mov sp, x5",
        "blr x6",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        end_change_of_stack!(),
        ".cfi_endproc",
    )
}

/// The same, for the entry in a6 and the stack in a5.
///
/// # Safety
/// Only assembly can call it.
#[cfg(target_arch = "riscv64")]
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        ".cfi_startproc",
        "addi sp, sp, -16",
        "sd ra, 8(sp)",
        "sd s0, 0(sp)",
        "addi s0, sp, 16",
        ".cfi_def_cfa s0, 0",
        ".cfi_offset ra, -8",
        ".cfi_offset s0, -16",
        begin_change_of_stack!(),
        "beqz a5, 2f",
        "mv sp, a5",
        "2: jalr a6",
        "addi sp, s0, -16",
        ".cfi_def_cfa sp, 16",
        "ld ra, 8(sp)",
        "ld s0, 0(sp)",
        ".cfi_restore ra",
        ".cfi_restore s0",
        "addi sp, sp, 16",
        ".cfi_def_cfa sp, 0",
        "ret",
        end_change_of_stack!(),
        ".cfi_endproc",
    )
}
