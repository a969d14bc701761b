//! What a check needs of a device, beyond OpenCL 1.0's embedded profile.

use crate::Properties;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Compiler,
    Version(u32, u32),
    Extension(&'static str),
    Longs,
    Images,
    SubGroups,
    WorkGroupFunctions,
    /// Acquire and release at the scope of the device.
    AcquireRelease,
}

impl Need {
    /// Why the device cannot run the check, if it cannot.
    pub fn lack(self, device: &Properties) -> Option<String> {
        let has_feature = |name| device.lists("CL_DEVICE_OPENCL_C_FEATURES", name);
        // OpenCL C 2.0 requires what 3.0 made optional.
        let is_c_2_0 = device.version().0 == 2 && has_opencl_c_2(device);
        let (is_met, name) = match self {
            Self::Compiler => (device.is_true("CL_DEVICE_COMPILER_AVAILABLE"), "a compiler".into()),
            Self::Version(major, minor) => (device.version() >= (major, minor), format!("OpenCL {major}.{minor}")),
            Self::Extension(name) => (device.has_extension(name), name.into()),
            Self::Longs => (!is_embedded(device) || device.has_extension("cles_khr_int64"), "64-bit integers".into()),
            Self::Images => (device.is_true("CL_DEVICE_IMAGE_SUPPORT"), "images".into()),
            Self::SubGroups => {
                let is_offered = device.has_extension("cl_khr_subgroups") || has_feature("__opencl_c_subgroups");
                (is_offered && has_opencl_c_2(device), "sub-groups".into())
            }
            Self::WorkGroupFunctions => {
                (is_c_2_0 || has_feature("__opencl_c_work_group_collective_functions"), "work-group functions".into())
            }
            Self::AcquireRelease => {
                let features = ["__opencl_c_atomic_order_acq_rel", "__opencl_c_atomic_scope_device"];
                (is_c_2_0 || features.into_iter().all(has_feature), "acquire and release between groups".into())
            }
        };
        (!is_met).then(|| format!("it needs {name}"))
    }
}

pub fn is_embedded(device: &Properties) -> bool {
    device.text("CL_DEVICE_PROFILE") == "EMBEDDED_PROFILE"
}

fn has_opencl_c_2(device: &Properties) -> bool {
    device.version() >= (3, 0) || device.text("CL_DEVICE_OPENCL_C_VERSION").starts_with("OpenCL C 2")
}

/// The build option for the language that a check with these needs is written in.
pub fn language(needs: &[Need], device: &Properties) -> &'static str {
    let is_newer = |need: &Need| matches!(need, Need::SubGroups | Need::WorkGroupFunctions | Need::AcquireRelease);
    match (needs.iter().any(is_newer), device.version() >= (3, 0)) {
        (false, _) => "",
        (true, false) => "-cl-std=CL2.0",
        (true, true) => "-cl-std=CL3.0",
    }
}

/// The pragmas that older compilers ask for.
pub fn pragmas(needs: &[Need], device: &Properties) -> String {
    let extensions = needs.iter().filter_map(|need| match need {
        Need::Extension(name) => Some(*name),
        Need::SubGroups => Some("cl_khr_subgroups").filter(|name| device.has_extension(name)),
        _ => None,
    });
    extensions.map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n")).collect()
}
