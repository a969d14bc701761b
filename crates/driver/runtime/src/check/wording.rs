//! Puts a kernel's finding into words.

use weft_abi::check::{Operation, Storage};
use weft_device::finding::{Action, Fault, Finding, Object, Target, WorkItem};
use weft_reports::{Kind, Report, Severity, Side, counted};

use super::Sources;

pub fn kind(fault: &Fault) -> Kind {
    match fault {
        Fault::OutOfBounds { .. } | Fault::OutsideArray { .. } | Fault::OutsideImage { .. } => Kind::OutOfBounds,
        Fault::Misaligned { .. } => Kind::Misaligned,
        Fault::WriteToReadOnly | Fault::ReadOfWriteOnly => Kind::ForbiddenAccess,
        Fault::Uninitialized => Kind::Uninitialized,
        Fault::Race { same_value: false, .. } => Kind::Race,
        Fault::Race { same_value: true, .. } => Kind::SameValueRace,
        Fault::Divergence { .. } | Fault::DifferentCopies { .. } | Fault::UnawaitedCopy => Kind::Divergence,
        Fault::DivisionByZero => Kind::DivisionByZero,
    }
}

pub fn report(finding: &Finding, sources: &Sources) -> Report {
    let Finding { kernel, fault, action, target, .. } = finding;
    let mut sides = vec![side(action, sources)];
    if let Fault::Race { other, .. } = fault {
        sides.push(side(other, sources));
    }
    let message = format!("kernel `{kernel}` {}", predicate(finding));
    let mut report = Report::new(kind(fault), message, sides);
    report.kernel = Some(kernel.clone());
    if report.kind == Kind::SameValueRace {
        report.severity = Severity::Note;
    }
    if let Some(target @ Target { object, offset }) = target {
        let Object { argument, size, .. } = *object;
        let memory = memory(object.storage).into();
        report.object = Some(weft_reports::Object { name: object.name.clone(), argument, memory, size });
        if object.storage != Storage::Image {
            report.offset = Some(*offset);
            report.notes.extend((size > 0).then(|| extent(target, action)));
        }
    }
    report.notes.extend(explanation(finding));
    match report.sides[0].frames.first() {
        None => report.notes.push("the program does not say which line this is".into()),
        Some(place) if place.quote.is_none() && place.file == Sources::UNNAMED => {
            report.notes.push("the line cannot be quoted, since the program came as a binary".into());
        }
        Some(_) => {}
    }
    report
}

fn memory(storage: Storage) -> &'static str {
    match storage {
        Storage::Global => "global",
        Storage::Constant => "constant",
        Storage::Local => "local",
        Storage::Private => "private",
        Storage::Image => "image",
    }
}

fn name(object: &Object) -> String {
    match (object.name.as_str(), object.argument) {
        ("", Some(index)) => format!("argument {index}"),
        ("", None) if object.storage == Storage::Global => "an allocation".into(),
        ("", None) if object.storage == Storage::Image => "an image".into(),
        ("", None) => format!("a {} variable", memory(object.storage)),
        (name, _) => format!("`{name}`"),
    }
}

/// An operation as a noun, and what a work-item does in it.
fn words(operation: Operation) -> (&'static str, &'static str) {
    match operation {
        Operation::Read => ("read", "reads"),
        Operation::Write => ("write", "writes"),
        Operation::AtomicRead => ("atomic read", "atomically reads"),
        Operation::AtomicWrite => ("atomic write", "atomically writes"),
        Operation::Fence => ("fence", "reaches it"),
        Operation::Barrier => ("barrier", "reaches it"),
        Operation::GroupCollective => ("work-group function", "reaches it"),
        Operation::SubGroupBarrier => ("sub-group barrier", "reaches it"),
        Operation::SubGroupCollective => ("sub-group function", "reaches it"),
        Operation::Division => ("division", "divides"),
    }
}

fn work_item(item: &WorkItem) -> weft_reports::WorkItem {
    let [global, local, group] =
        [item.global, item.local, item.group].map(|ids| ids[..item.dimensions as usize].to_vec());
    weft_reports::WorkItem { global, local, group }
}

fn side(action: &Action, sources: &Sources) -> Side {
    let item = work_item(&action.item);
    let (_, verb) = words(action.operation);
    let size = Some(action.size).filter(|&size| size > 0);
    let is_access = matches!(action.operation, Operation::Read | Operation::Write);
    let bytes = match size {
        Some(size) => format!(" {}", counted(size, "byte")),
        None if is_access => " a pixel".into(),
        None => String::new(),
    };
    let frames = action.frames.iter().map(|frame| sources.frame(frame)).collect();
    Side { label: format!("{item} {verb}{bytes}"), size, work_item: Some(item), frames }
}

/// What the kernel does wrong.
fn predicate(Finding { fault, action, target, .. }: &Finding) -> String {
    let (noun, verb) = words(action.operation);
    let object = target.as_ref().map_or("memory".into(), |target| name(&target.object));
    match fault {
        Fault::OutOfBounds { .. } => match target {
            Some(Target { object: Object { size: 0, argument: None, .. }, .. }) | None => {
                format!("{verb} through a pointer to no object")
            }
            Some(Target { object: Object { size: 0, .. }, .. }) => format!("{verb} through {object}, which is null"),
            Some(Target { offset: ..0, .. }) => format!("{verb} before the start of {object}"),
            Some(_) => format!("{verb} past the end of {object}"),
        },
        Fault::OutsideArray { index, length } => {
            format!("{verb} index {index} of an array of {length}, within {object}")
        }
        Fault::OutsideImage { .. } => format!("{verb} outside the image {object}"),
        Fault::Misaligned { alignment } => {
            format!("{verb} {object} at an address that is not a multiple of {alignment}")
        }
        Fault::WriteToReadOnly => format!("{verb} {object}, which is read-only"),
        Fault::ReadOfWriteOnly => format!("{verb} {object}, which is write-only"),
        Fault::Uninitialized => format!("{verb} {object} where nothing has written"),
        Fault::Race { same_value: true, .. } => format!("has two work-items write the same value to {object}"),
        Fault::Race { .. } => format!("has a data race on {object}"),
        Fault::Divergence { arrived, expected, .. } => {
            format!("has a {noun} that only {arrived} of {expected} work-items reach")
        }
        Fault::DifferentCopies { .. } => "has an asynchronous copy that its work-items give different arguments".into(),
        Fault::UnawaitedCopy => "ends without waiting for an asynchronous copy".into(),
        Fault::DivisionByZero => "divides an integer by zero".into(),
    }
}

/// The object's size and the access's offset, also as an index where that is whole.
fn extent(Target { object, offset }: &Target, action: &Action) -> String {
    let argument = object.argument.filter(|_| !object.name.is_empty());
    let argument = argument.map(|index| format!(", argument {index},")).unwrap_or_default();
    let size = counted(object.size, "byte");
    let subject = if object.name.is_empty() { "it".into() } else { name(object) };
    let mut text =
        format!("{subject}{argument} has {size} of {} memory, and the offset is {offset}", memory(object.storage));
    let element = action.size as i64;
    if element > 1 && object.size > action.size && offset % element == 0 && object.size.is_multiple_of(action.size) {
        text += &format!(": index {} of {}", offset / element, object.size / action.size);
    }
    text
}

fn explanation(Finding { fault, action, target, .. }: &Finding) -> Option<String> {
    Some(match fault {
        Fault::OutOfBounds { lands_in } => format!("the address lies in {}", name(lands_in.as_ref()?)),
        Fault::OutsideImage { coordinates, extent } => {
            let used = (1..3).rfind(|&axis| extent[axis] > 1 || coordinates[axis] != 0).unwrap_or(0);
            let sizes: Vec<_> = extent[..=used].iter().map(u64::to_string).collect();
            format!("the coordinates are {:?}, and its size is {}", &coordinates[..=used], sizes.join(" by "))
        }
        Fault::Race { same_value: true, .. } => "OpenCL leaves this undefined, but devices keep the value".into(),
        Fault::Race { other, .. } if other.item.group != action.item.group => {
            "no barrier orders two groups: that takes atomics, or two launches".into()
        }
        Fault::Race { .. } => {
            let is_local = target.as_ref()?.object.storage == Storage::Local;
            format!("no barrier with CLK_{}_MEM_FENCE lies between them", if is_local { "LOCAL" } else { "GLOBAL" })
        }
        Fault::Divergence { missing, .. } => format!("{} does not", work_item(missing)),
        Fault::DifferentCopies { other } => format!("{} gives others", work_item(other)),
        _ => return None,
    })
}
