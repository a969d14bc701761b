//! Samplers.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_uint};
use weft_runtime::{Context, Result, Sampler, SamplerModes, fail};

use crate::answer::{Answer, query, unknown};
use crate::entry::create;
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{Out, Properties};

pub extern "C" fn create_with_modes(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl::cl_addressing_mode,
    filter: cl::cl_filter_mode,
    code: Out<cl_int>,
) -> RawHandle<Sampler> {
    create("clCreateSampler", context, code, || {
        let context = context.get()?;
        let modes =
            SamplerModes { normalized: normalized.into(), addressing: addressing.into(), filter: filter.into() };
        Sampler::new(&context, modes, Vec::new())
    })
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<u64>,
    code: Out<cl_int>,
) -> RawHandle<Sampler> {
    create("clCreateSamplerWithProperties", context, code, || {
        let context = context.get()?;
        let properties = properties.read(cl::CL_INVALID_VALUE)?;
        let mut modes = SamplerModes::DEFAULT;
        for &[name, value] in properties.as_chunks().0 {
            match name.try_into() {
                Ok(cl::CL_SAMPLER_NORMALIZED_COORDS) => modes.normalized = value,
                Ok(cl::CL_SAMPLER_ADDRESSING_MODE) => modes.addressing = value,
                Ok(cl::CL_SAMPLER_FILTER_MODE) => modes.filter = value,
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a sampler property that Weft has"),
            }
        }
        Sampler::new(&context, modes, properties)
    })
}

query!("clGetSamplerInfo", info = answer_info(sampler: Handle<Sampler>, name: cl_uint));

fn answer_info(sampler: Handle<Sampler>, name: cl_uint, answer: Answer) -> Result<()> {
    let sampler = sampler.get()?;
    match name {
        cl::CL_SAMPLER_REFERENCE_COUNT => answer.uint(reference_count(&sampler)),
        cl::CL_SAMPLER_CONTEXT => answer.value(RawHandle::of(&sampler.context)),
        cl::CL_SAMPLER_NORMALIZED_COORDS => answer.boolean(sampler.normalized),
        cl::CL_SAMPLER_ADDRESSING_MODE => answer.uint(sampler.addressing),
        cl::CL_SAMPLER_FILTER_MODE => answer.uint(sampler.filter),
        cl::CL_SAMPLER_PROPERTIES => answer.list(&sampler.properties),
        _ => Err(unknown(name)),
    }
}
