//! cl_khr_unified_svm, revision 0.9.0, which the crate of OpenCL's constants does not have yet.

use std::sync::Arc;

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Context, Device, Result, SvmCapabilities, SvmRequest, SvmType, ensure, error, fail};

use crate::answer::{Answer, query, unknown};
use crate::entry::{call, create_pointer};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, Out, Properties, property};

pub const PLATFORM_TYPE_CAPABILITIES: cl_uint = 0x0909;
pub const KERNEL_INDIRECT_ACCESS: cl_uint = 0x11BB;
const DEVICE_TYPE_CAPABILITIES: cl_uint = 0x1077;

const ASSOCIATED_DEVICE: u64 = 0x2078;
const ACCESS_FLAGS: u64 = 0x2079;
const ALIGNMENT: u64 = 0x207A;

const HOST_NO_READ: u64 = 1 << 0;
const HOST_NO_WRITE: u64 = 1 << 1;
const DEVICE_NO_READ: u64 = 1 << 8;
const DEVICE_NO_WRITE: u64 = 1 << 9;

const INFO_TYPE_INDEX: cl_uint = 0x2088;
const INFO_CAPABILITIES: cl_uint = 0x2089;
const INFO_PROPERTIES: cl_uint = 0x208A;
const INFO_ACCESS_FLAGS: cl_uint = 0x208B;
const INFO_BASE_POINTER: cl_uint = 0x419B;
const INFO_SIZE: cl_uint = 0x419C;
const INFO_ASSOCIATED_DEVICE: cl_uint = 0x419D;

/// The extension builds on OpenCL 2.0's calls.
pub fn is_offered_by(device: &Device) -> bool {
    SvmType::CoarseGrained.is_offered_by(device)
}

/// What all of those devices that have a type can do with it.
fn common_capabilities(kind: SvmType, devices: &[Arc<Device>]) -> SvmCapabilities {
    let offering = devices.iter().filter(|device| is_offered_by(device) && kind.is_offered_by(device));
    let each = offering.map(|device| kind.capabilities(device));
    each.reduce(SvmCapabilities::intersection).unwrap_or(SvmCapabilities::empty())
}

pub fn answer_types(devices: &[Arc<Device>], answer: Answer) -> Result<()> {
    answer.value(SvmType::ALL.map(|kind| common_capabilities(kind, devices).bits()))
}

/// The query of clGetDeviceInfo.
pub fn device_info(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    (name == DEVICE_TYPE_CAPABILITIES).then(|| answer_types(std::slice::from_ref(device), answer))
}

fn read_request(context: &Context, properties: Properties<u64>, kind: SvmType, size: usize) -> Result<SvmRequest> {
    let mut request = SvmRequest::new(kind, size as u64, 0);
    request.properties = properties.read(cl::CL_INVALID_PROPERTY)?;
    for &[name, value] in request.properties.as_chunks().0 {
        match name {
            ASSOCIATED_DEVICE => {
                let device = context.devices.iter().find(|device| Arc::as_ptr(device) as u64 == value);
                let stranger = || error!(CL_INVALID_PROPERTY, "the associated device {value:#x} is not in the context");
                request.device = Some(device.ok_or_else(stranger)?.clone());
            }
            ACCESS_FLAGS => {
                let known = HOST_NO_READ | HOST_NO_WRITE | DEVICE_NO_READ | DEVICE_NO_WRITE;
                ensure!(value & !known == 0, CL_INVALID_PROPERTY, "{value:#x} has bits that are no access flags");
                if value & DEVICE_NO_READ != 0 {
                    request.flags |= cl::CL_MEM_WRITE_ONLY;
                }
                if value & DEVICE_NO_WRITE != 0 {
                    request.flags |= cl::CL_MEM_READ_ONLY;
                }
            }
            ALIGNMENT => request.alignment = value,
            _ => fail!(CL_INVALID_PROPERTY, "{name:#x} is no property of an allocation"),
        }
    }
    Ok(request)
}

pub extern "C" fn allocate(
    context: Handle<Context>,
    properties: Properties<u64>,
    type_index: cl_uint,
    size: usize,
    code: Out<cl_int>,
) -> Address {
    create_pointer("clSVMAllocWithPropertiesKHR", context, code, || {
        let context = context.get()?;
        context.check_svm()?;
        let Some(&kind) = SvmType::ALL.get(type_index as usize) else {
            fail!(CL_INVALID_VALUE, "there are {} types of SVM, so none has index {type_index}", SvmType::ALL.len());
        };
        let request = read_request(&context, properties, kind, size)?;
        let needs_device = matches!(kind, SvmType::Device | SvmType::Shared);
        let has_device = request.device.is_some();
        ensure!(has_device || !needs_device, CL_INVALID_PROPERTY, "a {kind} allocation needs an associated device");
        if size == 0 { Ok(0) } else { context.allocate_svm(request) }
    })
}

pub extern "C" fn free(context: Handle<Context>, properties: Properties<u64>, flags: u64, pointer: Address) -> cl_int {
    call("clSVMFreeWithPropertiesKHR", context, || {
        let context = context.get()?;
        if let [name, _, ..] = properties.read(cl::CL_INVALID_PROPERTY)?[..] {
            fail!(CL_INVALID_PROPERTY, "{name:#x} is no property of a free: the extension defines none yet");
        }
        ensure!(flags == 0, CL_INVALID_VALUE, "{flags:#x} are no flags of a free: the extension defines none yet");
        context.free_svm(pointer.get())
    })
}

query!(
    "clGetSVMPointerInfoKHR",
    info = answer_info(context: Handle<Context>, device: Handle<Device>, pointer: Address, name: cl_uint)
);

fn answer_info(
    context: Handle<Context>,
    device: Handle<Device>,
    pointer: Address,
    name: cl_uint,
    answer: Answer,
) -> Result<()> {
    let context = context.get()?;
    let device = device.get_optional()?;
    device.iter().try_for_each(|device| context.check_device(device))?;
    let devices = device.as_deref().map_or(&context.devices[..], std::slice::from_ref);
    let allocation = context.svm_at(pointer.get());
    let request = allocation.as_ref().map(|allocation| &allocation.request);
    let kind = request.map(|request| request.kind);
    let properties = request.map_or(&[][..], |request| &request.properties);
    match name {
        INFO_TYPE_INDEX => answer.uint(kind.map_or(cl_uint::MAX, |kind| kind as cl_uint)),
        INFO_CAPABILITIES => answer.ulong(kind.map_or(0, |kind| common_capabilities(kind, devices).bits())),
        INFO_PROPERTIES => answer.list(properties),
        INFO_ACCESS_FLAGS => answer.ulong(property(properties, ACCESS_FLAGS).unwrap_or(0)),
        INFO_BASE_POINTER => answer.size(allocation.map_or(0, |allocation| allocation.bounds.start)),
        INFO_SIZE => answer.size(request.map_or(0, |request| request.size)),
        INFO_ASSOCIATED_DEVICE => {
            answer.value(RawHandle::of_optional(request.and_then(|request| request.device.as_ref())))
        }
        _ => Err(unknown(name)),
    }
}

pub extern "C" fn suggest_type(
    context: Handle<Context>,
    required: u64,
    desired: u64,
    properties: Properties<u64>,
    size: usize,
    type_index: Out<cl_uint>,
) -> cl_int {
    call("clGetSVMSuggestedTypeIndexKHR", context, || {
        let context = context.get()?;
        context.check_svm()?;
        ensure!(!type_index.is_null(), CL_INVALID_VALUE, "the place for the index is null");
        let request = read_request(&context, properties, SvmType::Device, size)?;
        let devices = request.device.as_ref().map_or(&context.devices[..], std::slice::from_ref);
        let offered = SvmType::ALL.map(|kind| (kind, common_capabilities(kind, devices).bits()));
        let suitable = offered.into_iter().filter(|&(_, bits)| bits != 0 && required & !bits == 0);
        // The first of equals is the nearest to the device.
        let best = suitable.min_by_key(|(_, bits)| (desired & !bits).count_ones());
        type_index.write(best.map_or(cl_uint::MAX, |(kind, _)| kind as cl_uint));
        Ok(())
    })
}
