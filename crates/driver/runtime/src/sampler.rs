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

impl Object for Sampler {
    const NAME: &'static str = "sampler";
    const INVALID: cl_int = cl::CL_INVALID_SAMPLER;

    fn context(&self) -> Option<&Context> {
        Some(&self.context)
    }
}

impl Sampler {
    pub fn new(
        context: &Arc<Context>,
        [normalized, addressing, filter]: [u64; 3],
        properties: Vec<u64>,
    ) -> Result<Arc<Self>> {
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
        let filter = if self.filter == cl::CL_FILTER_LINEAR { 0x20 } else { 0x10 };
        u64::from(self.normalized) | u64::from(self.addressing - cl::CL_ADDRESS_NONE) << 1 | filter
    }
}
