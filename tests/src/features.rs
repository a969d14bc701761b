//! What a device says that it can do, as text that a test can pin.

use std::fmt::Write;

use opencl_sys::*;

use crate::{Cl, query_list};

/// A `cl_name_version`.
type NamedVersion = [u8; 68];

macro_rules! named {
    ($($name:ident),* $(,)?) => { [$((stringify!($name), $name)),*] };
}

const CL_DEVICE_SUB_GROUP_SIZES_INTEL: cl_device_info = 0x4108;

impl Cl {
    /// Fails, with the lines that differ, unless the device has exactly the features in `expected`.
    #[track_caller]
    pub fn assert_features(&self, expected: &str) {
        let found = self.features();
        let lost: Vec<_> = expected.lines().filter(|&line| !found.lines().any(|other| other == line)).collect();
        let gained: Vec<_> = found.lines().filter(|&line| !expected.lines().any(|other| other == line)).collect();
        assert!(lost.is_empty() && gained.is_empty(), "lost:\n{}\n\ngained:\n{}\n", lost.join("\n"), gained.join("\n"));
    }

    /// A line for each extension, OpenCL C feature and capability.
    fn features(&self) -> String {
        let mut text = String::new();
        for extension in self.device_text(CL_DEVICE_EXTENSIONS).split_whitespace() {
            writeln!(text, "{extension}").unwrap();
        }
        for feature in self.device_list::<NamedVersion>(CL_DEVICE_OPENCL_C_FEATURES) {
            let name = std::ffi::CStr::from_bytes_until_nul(&feature[size_of::<cl_version>()..]).unwrap();
            writeln!(text, "{}", name.to_string_lossy()).unwrap();
        }
        let bit_fields = named![
            CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES,
            CL_DEVICE_ATOMIC_FENCE_CAPABILITIES,
            CL_DEVICE_SVM_CAPABILITIES,
            CL_DEVICE_EXECUTION_CAPABILITIES,
        ];
        for (name, query) in bit_fields {
            writeln!(text, "{name} {:#x}", self.device_info::<cl_bitfield>(query)).unwrap();
        }
        let switches = named![
            CL_DEVICE_IMAGE_SUPPORT,
            CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT,
            CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS,
        ];
        for (name, query) in switches {
            writeln!(text, "{name} {}", self.device_info::<cl_bool>(query)).unwrap();
        }
        if self.has_extension("cl_intel_required_subgroup_size") {
            let sizes = self.device_list::<usize>(CL_DEVICE_SUB_GROUP_SIZES_INTEL);
            writeln!(text, "CL_DEVICE_SUB_GROUP_SIZES_INTEL {sizes:?}").unwrap();
        }
        writeln!(text, "CL_DEVICE_IL_VERSION {}", self.device_text(CL_DEVICE_IL_VERSION)).unwrap();
        writeln!(text, "CL_DEVICE_NUMERIC_VERSION {:#x}", self.device_info::<cl_version>(CL_DEVICE_NUMERIC_VERSION))
            .unwrap();
        text
    }

    fn device_list<T: crate::Plain>(&self, name: cl_device_info) -> Vec<T> {
        // SAFETY: `query_list` passes a matching size and place.
        query_list(|size, value, written| unsafe { clGetDeviceInfo(self.device(), name, size, value, written) })
            .expect("clGetDeviceInfo")
    }
}
