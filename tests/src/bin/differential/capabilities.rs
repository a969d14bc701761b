//! What a device says that kernels may use.

use std::{env, fmt, ptr};

use clap::ValueEnum;
use weft_tests::{Cl, query, query_list, sys::*};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Capability {
    /// Weft's CPU device, on which even plain spin locks end.
    Cpu,
    /// The same, unless the checker is on: a plain read may poll what another work-item writes.
    RacingPolls,
    Cuda,
    Vulkan,
    Images,
    Double,
    LongAtomics,
    /// Acquire and release, with the device as their scope.
    OrderedAtomics,
    NonUniformGroups,
    GenericPointers,
    ProgramVariables,
    WorkGroupFunctions,
    /// With shuffles, ballots and functions under divergent branches.
    SubGroups,
    /// Sub-groups may wait for each other.
    Progress,
    Svm,
    SystemSvm,
}

#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    present: Vec<Capability>,
    pub max_group_size: usize,
    /// That of a kernel that requires none, and then those that one may require.
    pub sub_group_sizes: Vec<usize>,
}

impl Capabilities {
    pub fn of(cl: &Cl) -> Self {
        let flag = |name| cl.device_info::<cl_bool>(name) != 0;
        let bits = |name, bits: cl_bitfield| cl.device_info::<cl_bitfield>(name) & bits == bits;
        let sub_groups = ["shuffle", "ballot", "non_uniform_arithmetic"];
        let is_present = |capability: &Capability| match capability {
            Capability::Cpu => cl.is_cpu(),
            Capability::RacingPolls => cl.is_cpu() && env::var_os("WEFT_CHECK").is_none(),
            Capability::Cuda => cl.is_cuda(),
            Capability::Vulkan => cl.device_text(CL_DEVICE_NAME).contains("Vulkan"),
            Capability::Images => flag(CL_DEVICE_IMAGE_SUPPORT),
            Capability::Double => cl.has_extension("cl_khr_fp64"),
            Capability::LongAtomics => cl.has_extension("cl_khr_int64_extended_atomics"),
            Capability::OrderedAtomics => bits(
                CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES,
                CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_DEVICE,
            ),
            Capability::NonUniformGroups => flag(CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT),
            Capability::GenericPointers => flag(CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT),
            Capability::ProgramVariables => cl.device_info::<usize>(CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE) > 0,
            Capability::WorkGroupFunctions => flag(CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT),
            Capability::SubGroups => sub_groups.iter().all(|name| cl.has_extension(&format!("cl_khr_subgroup_{name}"))),
            Capability::Progress => flag(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS),
            Capability::Svm => bits(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
            Capability::SystemSvm => bits(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM),
        };
        let present: Vec<_> = Capability::value_variants().iter().copied().filter(is_present).collect();
        let sub_group_sizes = if present.contains(&Capability::SubGroups) { sub_group_sizes(cl) } else { vec![1] };
        Self { present, max_group_size: cl.device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE), sub_group_sizes }
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.present.contains(&capability)
    }

    /// Reads what `Display` writes.
    pub fn parse(text: &str) -> Self {
        let present = text.split(' ').filter_map(|word| Capability::from_str(word, false).ok()).collect();
        let mut sizes = text.split(' ').filter_map(|word| word.parse().ok());
        Self { present, max_group_size: sizes.next().unwrap_or(0), sub_group_sizes: sizes.collect() }
    }
}

fn sub_group_sizes(cl: &Cl) -> Vec<usize> {
    const CL_DEVICE_SUB_GROUP_SIZES_INTEL: cl_device_info = 0x4108;
    let source = "kernel void size(global uint *out) { *out = get_sub_group_size(); }";
    let kernel = cl.kernel_with(source, "-cl-std=CL3.0");
    let group = 256usize;
    // SAFETY: the input is one size, and `query` passes a matching size and place.
    let own = query(|size, value, written| unsafe {
        let (name, input) = (CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, ptr::from_ref(&group).cast());
        clGetKernelSubGroupInfo(kernel.raw(), cl.device(), name, size_of::<usize>(), input, size, value, written)
    });
    // SAFETY: `query_list` passes a matching size and place.
    let required = query_list(|size, value, written| unsafe {
        clGetDeviceInfo(cl.device(), CL_DEVICE_SUB_GROUP_SIZES_INTEL, size, value, written)
    });
    [own.expect("clGetKernelSubGroupInfo")].into_iter().chain(required.unwrap_or_default()).collect()
}

impl fmt::Display for Capabilities {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let names = self.present.iter().filter_map(|it| Some(it.to_possible_value()?.get_name().to_owned()));
        let sizes = [&self.max_group_size].into_iter().chain(&self.sub_group_sizes).map(usize::to_string);
        formatter.write_str(&names.chain(sizes).collect::<Vec<_>>().join(" "))
    }
}
