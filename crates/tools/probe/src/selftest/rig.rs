//! What the checks share: a session, seeded data, the usual launch, and the comparison of results.

use std::{collections::HashMap, fmt::Debug, rc::Rc};

use anyhow::{Result, bail};
use zerocopy::IntoBytes;

use super::needs::{self, Need};
use crate::{
    Event, Properties, Stage,
    opencl::{Argument, Buffer, Device, Kernel, Plain, Session},
};

/// Keeps arrays with a word for each work-item small. Few devices allow more.
const LARGEST_GROUP: usize = 1024;

pub struct Rig<'a> {
    pub device: &'a Device,
    pub session: Session,
    pub properties: Properties,
    pub quick: bool,
    pub random: fastrand::Rng,
    /// How often the current check has passed.
    pub repetition: usize,
    /// What the current check has measured.
    pub figure: String,
    needs: &'static [Need],
    /// By source.
    kernels: HashMap<String, Rc<Kernel>>,
    /// The size that [`Self::group`] last chose.
    group: Option<usize>,
    send: &'a dyn Fn(Event),
}

/// A launch in which each work-item had one random word.
pub struct Launched {
    pub input: Vec<u32>,
    pub output: Vec<u32>,
    pub group: usize,
}

impl Launched {
    /// The words of the group that `item` is in.
    pub fn group_of(&self, item: usize) -> &[u32] {
        &self.input[item / self.group * self.group..][..self.group]
    }

    /// Compares the output with what `expected` gives for each work-item.
    pub fn expect<const WORDS: usize>(&self, expected: impl Fn(usize) -> [u32; WORDS]) -> Result<()> {
        compare("work-item", self.output.as_chunks().0, expected)
    }
}

impl<'a> Rig<'a> {
    pub fn new(device: &'a Device, quick: bool, send: &'a dyn Fn(Event)) -> Result<Self> {
        Ok(Self {
            device,
            session: Session::new(device)?,
            properties: device.properties(true),
            quick,
            random: fastrand::Rng::with_seed(0),
            repetition: 0,
            figure: String::new(),
            needs: &[],
            kernels: HashMap::new(),
            group: None,
            send,
        })
    }

    /// Forgets the last check, so that each has the same data whichever others run.
    pub fn begin(&mut self, needs: &'static [Need]) {
        self.needs = needs;
        self.random.seed(0);
        self.repetition = 0;
        self.kernels.clear();
        self.group = None;
        (self.send)(Event::Stage(Stage::Transferring));
    }

    /// A clause on the launch that failed.
    pub fn circumstances(&self) -> String {
        let group = self.group.map(|size| format!(", in groups of {size}")).unwrap_or_default();
        let repetition =
            if self.repetition > 0 { format!(", after {} right runs", self.repetition) } else { "".into() };
        group + &repetition
    }

    pub fn announce(&self, stage: Stage) {
        (self.send)(Event::Stage(stage));
    }

    /// The kernel `check` of this source, in which `SLOTS` is no less than a size from [`Self::group`].
    pub fn kernel(&mut self, source: &str) -> Result<Rc<Kernel>> {
        if !self.kernels.contains_key(source) {
            self.announce(Stage::Building);
            let options = format!("-D SLOTS={} {}", self.slots(), needs::language(self.needs, &self.properties));
            let text = needs::pragmas(self.needs, &self.properties) + source;
            let kernel = self.session.build_with(&text, "check", options.trim_end())?;
            self.kernels.insert(source.into(), Rc::new(kernel));
            self.announce(Stage::Running);
        }
        Ok(self.kernels[source].clone())
    }

    /// An array of this many words takes at most a quarter of local memory.
    fn slots(&self) -> usize {
        (self.properties.number("CL_DEVICE_LOCAL_MEM_SIZE") as usize / 16).clamp(1, LARGEST_GROUP)
    }

    /// The most work-items that a group can have along this dimension.
    pub fn extent_limit(&self, dimension: usize) -> usize {
        let limits = self.properties.0.get("CL_DEVICE_MAX_WORK_ITEM_SIZES");
        limits.and_then(|limits| limits[dimension].as_u64()).unwrap_or(1).max(1) as usize
    }

    pub fn largest_group(&self, kernel: &Kernel) -> Result<usize> {
        Ok(self.session.largest_group(kernel)?.min(self.extent_limit(0)))
    }

    /// A large group at first, and in repetitions a few other sizes by turns. Some drivers compile for each.
    pub fn group(&mut self, kernel: &Kernel) -> Result<usize> {
        let largest = self.largest_group(kernel)?.min(self.slots());
        let sizes = [largest, 64, 37, 256, 1, 96];
        let size = sizes[self.repetition % sizes.len()].min(largest);
        self.group = Some(size);
        Ok(size)
    }

    /// Enough groups to keep every compute unit busy with several.
    pub fn groups(&self) -> usize {
        (self.properties.number("CL_DEVICE_MAX_COMPUTE_UNITS") as usize * 4).clamp(16, 512)
    }

    pub fn random<T: Plain>(&mut self, count: usize) -> Vec<T> {
        let mut values = vec![T::new_zeroed(); count];
        self.random.fill(values.as_mut_bytes());
        values
    }

    pub fn upload(&self, values: &[impl Plain]) -> Result<Buffer> {
        let buffer = self.session.buffer(size_of_val(values))?;
        self.session.write_at(&buffer, 0, values)?;
        Ok(buffer)
    }

    pub fn zeros(&self, words: usize) -> Result<Buffer> {
        self.upload(&vec![0u32; words])
    }

    pub fn download<T: Plain>(&self, buffer: &Buffer, count: usize) -> Result<Vec<T>> {
        let mut values = vec![T::new_zeroed(); count];
        self.session.read_at(buffer, 0, &mut values)?;
        Ok(values)
    }

    /// Launches a kernel whose first argument is `outputs` zeros, and returns what has become of them.
    pub fn compute<T: Plain>(
        &self,
        kernel: &Kernel,
        items: usize,
        group: Option<usize>,
        outputs: usize,
        arguments: &[Argument],
    ) -> Result<Vec<T>> {
        let out = self.upload(&vec![T::new_zeroed(); outputs])?;
        self.session.set_arguments(kernel, &[&[Argument::Buffer(&out)], arguments].concat())?;
        self.session.launch(kernel, items, group)?;
        self.download(&out, outputs)
    }

    /// Runs `check(global uint *out, global uint *in)`, which writes `words` for each work-item.
    pub fn launch(&mut self, source: &str, words: usize) -> Result<Launched> {
        let kernel = self.kernel(source)?;
        let group = self.group(&kernel)?;
        self.launch_in(&kernel, group, words, &[])
    }

    /// The same with a given size of group, and more arguments.
    pub fn launch_in(&mut self, kernel: &Kernel, group: usize, words: usize, more: &[Argument]) -> Result<Launched> {
        self.group = Some(group);
        let input = self.random(group * self.groups());
        let buffer = self.upload(&input)?;
        let arguments = [&[Argument::Buffer(&buffer)], more].concat();
        let output = self.compute(kernel, input.len(), Some(group), input.len() * words, &arguments)?;
        Ok(Launched { input, output, group })
    }
}

/// Fails unless each of `found`, which `noun` names, is what `expected` gives for its index.
pub fn compare<T: PartialEq + Debug>(noun: &str, found: &[T], expected: impl Fn(usize) -> T) -> Result<()> {
    let mut wrong = (0..found.len()).filter(|&index| found[index] != expected(index));
    let Some(first) = wrong.next() else { return Ok(()) };
    let count = 1 + wrong.count();
    bail!(
        "{count} of {} are wrong; {noun} {first} has {:x?}, and not {:x?}",
        found.len(),
        found[first],
        expected(first)
    )
}

pub fn sum(words: &[u32]) -> u32 {
    words.iter().copied().fold(0, u32::wrapping_add)
}
