//! Samplers.

use std::sync::Arc;

use opencl_sys::{self as cl, cl_addressing_mode, cl_filter_mode, cl_int};

use crate::{Context, Header, Object, Result, ensure};

#[repr(C)]
pub struct Sampler {
    header: Header,
    pub context: Arc<Context>,
    pub normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// As the application gave them.
    pub properties: Vec<u64>,
}

/// What the application asks of a sampler, not yet checked.
#[derive(Clone, Copy)]
pub struct SamplerModes {
    pub normalized: u64,
    pub addressing: u64,
    pub filter: u64,
}

impl SamplerModes {
    pub const DEFAULT: Self = Self {
        normalized: cl::CL_TRUE as u64,
        addressing: cl::CL_ADDRESS_CLAMP as u64,
        filter: cl::CL_FILTER_NEAREST as u64,
    };
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for Sampler {
    const NAME: &'static str = "sampler";
    const INVALID: cl_int = cl::CL_INVALID_SAMPLER;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Sampler {
    pub fn new(context: &Arc<Context>, modes: SamplerModes, properties: Vec<u64>) -> Result<Arc<Self>> {
        let SamplerModes { normalized, addressing, filter } = modes;
        context.check_images()?;
        ensure!(normalized <= 1, CL_INVALID_VALUE, "{normalized} is neither CL_TRUE nor CL_FALSE");
        let is_addressing = (cl::CL_ADDRESS_NONE.into()..=cl::CL_ADDRESS_MIRRORED_REPEAT.into()).contains(&addressing);
        ensure!(is_addressing, CL_INVALID_VALUE, "{addressing:#x} is no addressing mode");
        let is_filter = (cl::CL_FILTER_NEAREST.into()..=cl::CL_FILTER_LINEAR.into()).contains(&filter);
        ensure!(is_filter, CL_INVALID_VALUE, "{filter:#x} is no filter mode");
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            context: context.clone(),
            normalized: normalized == 1,
            addressing: addressing as cl_addressing_mode,
            filter: filter as cl_filter_mode,
            properties,
        }))
    }

    /// As OpenCL C's CLK_* constants spell it.
    pub(crate) fn bits(&self) -> u64 {
        const CLK_FILTER_NEAREST: u64 = 0x10;
        const CLK_FILTER_LINEAR: u64 = 0x20;
        // CLK_ADDRESS_* come in the order of CL_ADDRESS_*, above the bit of CLK_NORMALIZED_COORDS_TRUE.
        let addressing = u64::from(self.addressing - cl::CL_ADDRESS_NONE) << 1;
        let filter = if self.filter == cl::CL_FILTER_LINEAR { CLK_FILTER_LINEAR } else { CLK_FILTER_NEAREST };
        u64::from(self.normalized) | addressing | filter
    }
}
