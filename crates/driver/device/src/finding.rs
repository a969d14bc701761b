//! What a checked launch finds, as plain data.

use weft_abi::check::{Frame, Operation, Storage};

/// One kind of fault at one place of a kernel. The details are those of the first work-item that was seen to meet it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kernel: String,
    pub fault: Fault,
    pub action: Action,
    /// The memory that was accessed, for a fault of an access.
    pub target: Option<Target>,
    /// How often work-items met it in the launch.
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// With the other object that the address lies in, if there is one. A null pointer's object has no bytes.
    OutOfBounds {
        lands_in: Option<Object>,
    },
    /// The access is within its object, but outside an array that is a member or a row of it.
    OutsideArray {
        index: i64,
        length: u64,
    },
    /// Unused coordinates are 0 and unused sizes 1. A layer counts as the coordinate after the last.
    OutsideImage {
        coordinates: [i64; 3],
        extent: [u64; 3],
    },
    /// With the alignment that the access needs.
    Misaligned {
        alignment: u32,
    },
    WriteToReadOnly,
    ReadOfWriteOnly,
    /// Nothing has written the bytes that are read.
    Uninitialized,
    /// With the other side, which is the earlier one in the kernel's text. `same_value` marks the milder case of two writes of one value.
    Race {
        other: Action,
        same_value: bool,
    },
    /// So many work-items of the group or sub-group reached it, of so many. `missing` is one that did not.
    Divergence {
        arrived: u32,
        expected: u32,
        missing: WorkItem,
    },
    /// Another work-item of the group gave an asynchronous copy other arguments.
    DifferentCopies {
        other: WorkItem,
    },
    /// The group ended without waiting for an asynchronous copy.
    UnawaitedCopy,
    DivisionByZero,
}

/// What one work-item did, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub operation: Operation,
    /// The bytes that it accessed, or 0.
    pub size: u64,
    /// The place, and then each call that led there. It is empty for a program without lines, as SPIR-V may be.
    pub frames: Vec<Frame>,
    pub item: WorkItem,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkItem {
    /// The launch's. The ids in the other dimensions are 0.
    pub dimensions: u32,
    pub global: [u64; 3],
    pub local: [u64; 3],
    pub group: [u64; 3],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub object: Object,
    /// Bytes from the object's start. It is 0 for an image.
    pub offset: i64,
}

/// A buffer, an image, an SVM allocation or a variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub storage: Storage,
    /// The index of the argument that points into it, if one does.
    pub argument: Option<u32>,
    /// The argument's or the variable's. It is empty where the program does not say, as for a private variable.
    pub name: String,
    pub size: u64,
}

/// Hears of the findings of one launch.
pub trait Observer: Send + Sync {
    /// Called at once for each new place and kind, with a count of 1, on the kernel's thread and above its frames. So
    /// a debugger can be stopped there, and a kernel that never ends is still reported. It must not wait for a command.
    fn met(&self, finding: &Finding);

    /// Called before the launch is reported as finished, if it met anything: the same findings, with their counts.
    fn ended(&self, findings: Vec<Finding>);
}
