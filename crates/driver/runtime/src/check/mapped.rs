//! Launches on memory that the host still has mapped. A map lasts from its enqueue to that of its unmap.

use std::{
    ops::Range,
    sync::{Arc, Weak},
};

use weft_os::{fork::PerProcess, sync::Mutex};
use weft_program::{Argument, Kernel};
use weft_reports::{Kind, Report, Severity};

use super::{outlet, stack::Stack};
use crate::{Memory, commands::only_reads, kernel::Binding};

/// Where an object was last mapped. A launch may reach the same bytes through its parent, or through another child.
struct Mapped {
    memory: Weak<Memory>,
    stack: Stack,
}

fn mapped() -> &'static Mutex<Vec<Mapped>> {
    static MAPPED: PerProcess<Mutex<Vec<Mapped>>> = PerProcess::new();
    MAPPED.get_or_init(Mutex::default)
}

#[cold]
pub fn note_map(memory: &Arc<Memory>) {
    let new = Mapped { memory: Arc::downgrade(memory), stack: Stack::here() };
    let mut mapped = mapped().lock();
    mapped.retain(|old| old.memory.strong_count() > 0 && !old.memory.ptr_eq(&new.memory));
    mapped.push(new);
}

#[cold]
pub fn note_launch(kernel: &crate::Kernel) {
    let bindings = kernel.bound.lock().bindings.clone();
    for (index, binding) in (0..).zip(bindings) {
        if let Binding::Memory(memory) = binding
            && let Some(memory) = memory.upgrade()
        {
            check_argument(kernel.description(), index, &memory);
        }
    }
}

fn check_argument(kernel: &Kernel, index: u32, memory: &Memory) {
    let argument = &kernel.arguments[index as usize];
    let reached = memory.offset..memory.offset + memory.size;
    // Reading beside a host that only reads is allowed. `const` is taken at its word here.
    let only_reads = only_reads(memory, argument) || argument.qualifiers.is_const;
    let others: Vec<_> =
        mapped().lock().iter().filter_map(|mapped| Some((mapped.memory.upgrade()?, mapped.stack.clone()))).collect();
    for (other, stack) in others.iter().filter(|(other, _)| Arc::ptr_eq(&other.storage, &memory.storage)) {
        let conflict = other.mappings.lock().iter().find_map(|mapping| {
            let bytes = mapping.region.moved(other.offset).bytes();
            let shared = bytes.start.max(reached.start)..bytes.end.min(reached.end);
            let is_conflict = !shared.is_empty() && (mapping.writes || !only_reads);
            is_conflict.then(|| (shared.start - reached.start..shared.end - reached.start, mapping.writes))
        });
        if let Some((bytes, writes)) = conflict {
            let launch = Stack::here();
            let sides = || vec![launch.side("it is launched here"), stack.side(&map_label(&bytes, writes))];
            outlet::record((&launch, stack, &kernel.name, bytes == (0..memory.size)), index, 1, || {
                report(kernel, index, argument, memory, &bytes, sides())
            });
        }
    }
}

fn map_label(bytes: &Range<u64>, writes: bool) -> String {
    format!("bytes {bytes:?} are mapped here for {}", if writes { "writing" } else { "reading" })
}

fn report(
    kernel: &Kernel,
    index: u32,
    argument: &Argument,
    memory: &Memory,
    bytes: &Range<u64>,
    sides: Vec<weft_reports::Side>,
) -> Report {
    let name = if argument.name.is_empty() { format!("argument {index}") } else { format!("`{}`", argument.name) };
    let message = format!("kernel `{}` is launched while the host has {name} mapped", kernel.name);
    let mut report = Report::new(Kind::MappedMemory, message, sides);
    report.kernel = Some(kernel.name.clone());
    let storage = if memory.image.is_some() { "image" } else { "global" };
    report.object = Some(weft_reports::Object {
        name: argument.name.clone(),
        argument: Some(index),
        memory: storage.into(),
        size: memory.size,
    });
    report.offset = Some(bytes.start as i64);
    if bytes.end - bytes.start < memory.size {
        report.severity = Severity::Note;
        report.notes.push(format!("that is allowed if the kernel keeps to the rest of its {} bytes", memory.size));
    } else {
        report.notes.push("on a device with memory of its own, each would see other bytes: unmap it first".into());
    }
    report
}
