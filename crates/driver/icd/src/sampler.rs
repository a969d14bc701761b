//! Samplers.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_uint};
use weft_runtime::{Context, Sampler, fail};

use crate::answer::{Answer, unknown};
use crate::entry::{call, create};
use crate::handle::Handle;
use crate::pointer::{In, Out};

pub extern "C" fn create_with_modes(
    context: Handle<Context>,
    normalized: cl_bool,
    addressing: cl::cl_addressing_mode,
    filter: cl::cl_filter_mode,
    code: Out<cl_int>,
) -> Handle<Sampler> {
    create("clCreateSampler", context, code, || {
        Sampler::new(&*context.get()?, [normalized, addressing, filter].map(u64::from), Vec::new())
    })
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: In<u64>,
    code: Out<cl_int>,
) -> Handle<Sampler> {
    create("clCreateSamplerWithProperties", context, code, || {
        let (context, properties) = (context.get()?, properties.properties(cl::CL_INVALID_VALUE)?);
        let mut modes = [cl::CL_TRUE, cl::CL_ADDRESS_CLAMP, cl::CL_FILTER_NEAREST].map(u64::from);
        for &[name, value] in properties.as_chunks().0 {
            match name.try_into() {
                Ok(cl::CL_SAMPLER_NORMALIZED_COORDS) => modes[0] = value,
                Ok(cl::CL_SAMPLER_ADDRESSING_MODE) => modes[1] = value,
                Ok(cl::CL_SAMPLER_FILTER_MODE) => modes[2] = value,
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a sampler property that Weft has"),
            }
        }
        Sampler::new(&context, modes, properties)
    })
}

pub extern "C" fn info(
    handle: Handle<Sampler>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetSamplerInfo", handle, || {
        let (sampler, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_SAMPLER_REFERENCE_COUNT => answer.uint(handle.references()?),
            cl::CL_SAMPLER_CONTEXT => answer.value(Handle::of(&sampler.context)),
            cl::CL_SAMPLER_NORMALIZED_COORDS => answer.boolean(sampler.normalized),
            cl::CL_SAMPLER_ADDRESSING_MODE => answer.uint(sampler.addressing),
            cl::CL_SAMPLER_FILTER_MODE => answer.uint(sampler.filter),
            cl::CL_SAMPLER_PROPERTIES => answer.list(&sampler.properties),
            _ => Err(unknown(name)),
        }
    })
}
