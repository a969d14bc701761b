//! The extensions that the platform and each device report.

use weft_runtime::cl::cl_version;
use weft_runtime::{Device, SvmType};

use crate::answer::version;
use crate::unified_svm;

const USM: &str = "cl_intel_unified_shared_memory";
const UNIFIED_SVM: &str = "cl_khr_unified_svm";
const VARIABLE_ACCESS: &str = "cl_intel_global_variable_access";
const ADDRESSES: &str = "cl_ext_buffer_device_address";

/// Those that the runtime provides on every device.
const COMMON: &[&str] = &[
    "cl_khr_command_buffer",
    "cl_khr_command_buffer_mutable_dispatch",
    "cl_khr_create_command_queue",
    "cl_khr_device_uuid",
    "cl_khr_extended_versioning",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_priority_hints",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_khr_spirv_queries",
    "cl_khr_suggested_local_work_size",
    "cl_khr_throttle_hints",
];

fn with_version(name: &str) -> (&str, cl_version) {
    let number = match name {
        ADDRESSES => version(1, 0, 2),
        "cl_intel_subgroups_short" => version(1, 1, 0),
        USM => version(1, 2, 0),
        UNIFIED_SVM | VARIABLE_ACCESS => version(0, 9, 0),
        "cl_khr_command_buffer" => version(0, 9, 8),
        "cl_khr_command_buffer_mutable_dispatch" => version(0, 9, 5),
        "cl_khr_integer_dot_product" => version(2, 0, 0),
        _ => version(1, 0, 0),
    };
    (name, number)
}

pub fn of_platform() -> impl Iterator<Item = (&'static str, cl_version)> {
    [ADDRESSES].iter().chain(COMMON).copied().map(with_version)
}

pub fn of_device(device: &Device) -> impl Iterator<Item = (&str, cl_version)> {
    let mut names: Vec<_> = device.capabilities().language.extensions.iter().map(String::as_str).collect();
    names.extend(COMMON);
    names.extend(device.has_addresses().then_some(ADDRESSES));
    names.extend(SvmType::Device.is_offered_by(device).then_some(USM));
    names.extend(unified_svm::is_offered_by(device).then_some(UNIFIED_SVM));
    names.extend(device.capabilities().language.takes_cxx().then_some("cl_ext_cxx_for_opencl"));
    let has_variables = device.capabilities().language.has("__opencl_c_program_scope_global_variables");
    names.extend(has_variables.then_some(VARIABLE_ACCESS));
    names.extend(device.has_images().then_some("cl_khr_image2d_from_buffer"));
    names.extend(device.capabilities().pci.map(|_| "cl_khr_pci_bus_info"));
    names.retain(|name| device.has_compiler() || !(name.starts_with("cl_khr_spirv") || *name == "cl_khr_il_program"));
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(with_version)
}
