//! Makes one kernel's machine code from portable IR.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use serde_bytes::ByteBuf;
use weft_optimizations::{Statistics, count, without};
use weft_program::{Code, Failure, Generated, Target, protocol::Generate};

type Outcome<M> = Result<Generated<Code<M>>, String>;
/// Answers the requests for its own target, and no others.
type Generator = fn(&Generate<'_>) -> Option<Outcome<ByteBuf>>;

const TARGETS: &[Generator] = &[
    |request| offer(request, weft_target_cpu::generate),
    |request| offer(request, weft_target_ptx::generate),
    |request| offer(request, weft_target_vulkan::generate),
];

fn offer<T: Target>(
    request: &Generate<'_>,
    generator: fn(&Generate<'_>, &T) -> Outcome<T::Code>,
) -> Option<Outcome<ByteBuf>> {
    let target = request.target.downcast()?;
    Some(generator(request, &target).and_then(encode::<T>))
}

fn encode<T: Target>(Generated { code, report }: Generated<Code<T::Code>>) -> Outcome<ByteBuf> {
    let code = match code {
        Code::Machine(code) => Code::Machine(postcard::to_stdvec(&code).map_err(|error| error.to_string())?.into()),
        Code::Text(text) => Code::Text(text),
    };
    Ok(Generated { code, report })
}

pub fn generate(request: &Generate<'_>) -> Result<Generated<Code<ByteBuf>>, Failure> {
    let unknown = || Err(format!("the compiler has no target '{}'", request.target.name()));
    let for_target = || TARGETS.iter().find_map(|target| target(request)).unwrap_or_else(unknown);
    let (generated, statistics) = count(|| without(request.disabled, for_target));
    if let Some(path) = &weft_settings::get().statistics {
        append(path, &statistics).map_err(|error| {
            Failure::new(format!("{}, which WEFT_STATISTICS names, cannot be written: {error}", path.display()))
        })?;
    }
    generated.map_err(|fault| Failure::new(format!("in the kernel '{}': {fault}", request.kernel)))
}

/// In one write, since several compilers may share the file.
fn append(path: &Path, statistics: &Statistics) -> io::Result<()> {
    File::options().create(true).append(true).open(path)?.write_all(statistics.to_string().as_bytes())
}
